#include "slot_worker.hpp"

#include <fmt/core.h>

#include "tine/detail/log.hpp"

namespace tine::detail {

SlotWorker::SlotWorker(Setting setting, WorkerId slot)
    : setting_(std::move(setting)),
      placement_(setting_.member.record().layout.placement(slot)),
      since_(setting_.member.record().seats[slot].since),
      log_(slot, setting_.membership.log().open(slot, [this] { return cancelled(); })) {
  const ClusterRecord& record = setting_.member.record();
  std::optional<DiskState> disk;
  if (const auto held = setting_.node.directory.held())
    disk = {held->placement, held->checkpointed};
  if (!can_reuse(record, slot, disk)) restore();
  if (const auto& own = record.layout.snapshots[slot]; !own.empty()) {
    last_snapshot_ = setting_.membership.shelf().path(own.back());
    first_snapshot_ = own.back().txid + 1;
  }

  setting_.job.placement = placement_;
  worker_.emplace(setting_.job, static_cast<WorkerHost&>(*this), setting_.work_wanted,
                  &setting_.exchange);
  setting_.node.views.set_output(
      [this](TxId txid) { return encoded(worker_->outputs().undelivered(txid)); });
  const TxId from = store_->checkpointed();
  worker_->start(*this, record.entry, record.layout.delivered(slot));
  log_info(
      fmt::format("this process works slot {} of {} from txid {}, having read the log from txid {}",
                  slot, placement_.workers, record.entry.txid, from));
}

SlotWorker::~SlotWorker() {
  closing_ = true;
  setting_.node.views.clear();
}

bool SlotWorker::cancelled() const {
  return closing_ || setting_.node.stopping || setting_.membership.expired();
}

void SlotWorker::restore() {
  const auto points = restore_points(setting_.member.record().layout, placement_.slot);
  for (const RestorePoint& point : points) {
    std::vector<std::filesystem::path> paths;
    for (const Snapshot& snapshot : point.snapshots)
      paths.push_back(setting_.membership.shelf().path(snapshot));
    if (!paths.empty())
      log_info(fmt::format("restoring slot {} from the snapshot of txid {}", placement_.slot,
                           point.txid));
    try {
      return setting_.node.directory.restore(setting_.membership.catalog(), placement_, point.txid,
                                             paths, [this] { return cancelled(); });
    } catch (const Error& error) {
      if (&point == &points.back()) throw;
      log_warning(fmt::format("{}; trying the one before", error.what()));
    }
  }
}

std::unique_ptr<Store> SlotWorker::open_store(StoreOptions options) {
  auto store = setting_.node.directory.open(setting_.membership.catalog(), std::move(options));
  store_ = store.get();
  return store;
}

void SlotWorker::send(ToCoordinator message) {
  std::visit([&](auto& one) { setting_.send(std::move(one)); }, message);
}

void SlotWorker::revealed(Committed committed) {
  if (closing_) return;
  setting_.node.views.add(placement_, std::move(committed.view),
                          committed.progress->unfinished.empty());
}

void SlotWorker::snapshot_now() {
  check_last_snapshot_ = true;
  worker_->checkpoint_at(setting_.member.record().entry.txid);
}

void SlotWorker::checkpointed(TxId txid) {
  if (txid < first_snapshot_) return;
  const std::filesystem::path path = setting_.membership.shelf().path(snapshot_at(txid));
  if (check_last_snapshot_.exchange(false) && !last_snapshot_.empty() && last_snapshot_ != path) {
    try {
      check_snapshot_contents(last_snapshot_, [this] { return cancelled(); });
    } catch (const Error& error) {
      log_warning(fmt::format("{}; the next snapshot is a whole new copy", error.what()));
      last_snapshot_.clear();
    }
  }
  store_->snapshot(path, last_snapshot_);
  last_snapshot_ = path;
}

bool SlotWorker::holds(const Membership& membership, WorkerId slot, Epoch since) {
  try {
    const ClusterRecord record = membership.read_head();
    return record.slot_of(membership.self().id) == slot && record.seats[slot].since == since;
  } catch (const Retry&) {
    return false;
  }
}

void SlotWorker::before_open() {
  if (!holds(setting_.membership, placement_.slot, since_)) {
    throw Retry("ZooKeeper does not confirm that this process still has its slot");
  }
}

void SlotWorker::failed(Failure failure, bool of_sink) {
  if (closing_) return;
  // A sink would fail its next owner too, so the job stops. A disk is this process's own.
  if (of_sink) return setting_.member.on_broken(std::move(failure));
  setting_.fail_alone(std::move(failure));
}

void SlotWorker::replay(TxId after, TxId through, const std::function<void(Delta)>& visit) {
  log_.follow(setting_.member.record().history);
  for (bool warned = false;; warned = true) {
    try {
      return log_.replay(after, through, [&](Delta delta) {
        after = delta.txid;
        visit(std::move(delta));
      });
    } catch (const Retry& trouble) {
      if (cancelled()) throw;
      if (!warned) log_warning(fmt::format("waiting for the delta log: {}", trouble.what()));
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

void SlotWorker::tidy(TxId trim_through) {
  tidier_.post([this, trim_through, layout = setting_.member.record().layout] {
    setting_.membership.shelf().sweep(layout, placement_.slot);
    try {
      if (trim_through > 0) trim(trim_through);
    } catch (const std::exception& trouble) {
      if (!cancelled())
        log_warning(fmt::format("the delta log is trimmed later: {}", trouble.what()));
    }
  });
}

}  // namespace tine::detail
