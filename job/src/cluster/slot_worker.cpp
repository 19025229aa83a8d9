#include "slot_worker.hpp"

#include <fmt/core.h>

#include "slot_copy.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {

SlotWorker::SlotWorker(Setting setting, WorkerId slot)
    : setting_(std::move(setting)),
      placement_(setting_.member.record().layout.placement(slot)),
      since_(setting_.member.record().seats[slot].since),
      log_(setting_.membership, slot, [this] { return cancelled(); }) {
  const ClusterRecord& record = setting_.member.record();
  WorkerDirectory& directory = setting_.node.directory;
  const bool has_slot = adopt_copy(setting_.node, setting_.membership, record, slot);
  discard_copies(setting_.node);
  const Catalog& catalog = setting_.membership.catalog();
  // Copies of other slots may have filled the disk.
  if (!has_slot) empty_trash(setting_.node);
  const bool is_newest_sound =
      has_slot || restore_slot(directory, setting_.membership.shelf(), catalog, record.layout, slot,
                               "restoring", [this] { return cancelled(); });
  const std::vector<Snapshot>& own = record.layout.snapshots[slot];
  first_snapshot_ = own.empty() ? record.layout.since : own.back().txid + 1;
  const auto place_of = [this](TxId txid) {
    return setting_.membership.shelf().path(snapshot_at(txid));
  };
  const auto on_written = [this](TxId txid) {
    post([this, txid] {
      written_.insert(txid);
      register_snapshot();
    });
  };
  const auto on_failure = [this](const std::exception_ptr& failure) {
    post([failure] { std::rethrow_exception(failure); });
  };
  uploader_.emplace(
      SnapshotUploader::Callbacks{place_of, on_written, on_failure},
      own.empty() || !is_newest_sound ? Location() : setting_.membership.shelf().path(own.back()));

  setting_.job.placement = placement_;
  worker_.emplace(setting_.job, static_cast<WorkerHost&>(*this), setting_.work_wanted,
                  &setting_.exchange);
  setting_.node.views.set_output(
      [this](TxId txid) { return encoded(worker_->outputs().undelivered(txid)); });
  const TxId from = store_->checkpointed();
  worker_->start(*this, record.entry, record.layout.delivered(slot));
  // A snapshot can be replaced only by a later one.
  if (!is_newest_sound) worker_->checkpoint_at(std::max(first_snapshot_, record.entry.txid));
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

void SlotWorker::post(TaskQueue::Task task) {
  news_.post(std::move(task));
  setting_.wake();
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
  if (txid >= first_snapshot_)
    uploader_->offer(store_->capture(), check_last_snapshot_.exchange(false));
}

void SlotWorker::released(TxId checkpoint) {
  released_ = checkpoint;
  register_snapshot();
}

void SlotWorker::register_snapshot() {
  const auto waiting = written_.upper_bound(released_);
  if (waiting != written_.begin()) setting_.member.on_snapshot(snapshot_at(*std::prev(waiting)));
  written_.erase(written_.begin(), waiting);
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
  for (bool warned = false;; warned = true) {
    try {
      return log_.replay(setting_.member.record(), after, through, [&](Delta delta) {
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
    try {
      if (trim_through > 0) trim(trim_through);
      setting_.membership.shelf().sweep(layout, placement_.slot, [this] { return cancelled(); });
    } catch (const std::exception& trouble) {
      if (!cancelled())
        log_warning(fmt::format("old deltas and snapshots are deleted later: {}", trouble.what()));
    }
  });
}

}  // namespace tine::detail
