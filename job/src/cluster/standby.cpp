#include "standby.hpp"

#include <fmt/core.h>

#include <deque>

#include "slot_disk.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/slot_log.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto kFollowInterval = 500ms;
constexpr auto kPauseAfterTrouble = 5s;
/// What a copy has not checkpointed is read from the log again at a takeover.
constexpr std::size_t kMostUncheckpointedBytes = std::size_t{32} << 20;

fs::path copies_of(const Node& node) { return node.options.data / "standby"; }
fs::path copy_of(const Node& node, WorkerId slot) { return copies_of(node) / std::to_string(slot); }

/// What a deletion that was cut short has left is no directory of any kind.
WorkerDirectory open_copy(const Node& node, WorkerId slot) try {
  return WorkerDirectory(copy_of(node, slot));
} catch (const Error&) {
  fs::remove_all(copy_of(node, slot));
  return WorkerDirectory(copy_of(node, slot));
}

/// Nothing, too, if it is of an earlier job or its ledger.
std::optional<TxId> copied_txid(const WorkerDirectory& copy, const Membership& membership,
                                const ClusterRecord& record, WorkerId slot) try {
  if (copy.held().value_or(WorkerDisk()).uuid != membership.catalog().uuid) return std::nullopt;
  return usable_txid(copy, record, slot);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

class Standby::Copy {
 public:
  Copy(Node& node, const Membership& membership, WorkerId slot, bool had_it,
       const Cancelled& cancelled)
      : node_(node),
        membership_(membership),
        slot_(slot),
        had_it_(had_it),
        cancelled_(cancelled),
        log_(slot, membership.log().open(slot, cancelled)) {}

  /// Returns the txid that it has reached. After a failure it starts over.
  TxId catch_up(const ClusterRecord& record) try {
    if (store_ && (is_broken_ || revealed_ < record.layout.logged_after(slot_))) store_.reset();
    if (!store_) open(record);
    log_.follow(record.history);
    log_.replay(revealed_, record.entry.txid, [&](const Delta& delta) {
      for (; !store_->has_room(); std::this_thread::sleep_for(10ms)) {
        if (is_broken_ || cancelled_()) throw Retry("its checkpoints have stopped");
      }
      store_->reveal(delta);
      revealed_ = delta.txid;
    });
    return revealed_;
  } catch (const Error&) {
    store_.reset();
    throw;
  }

 private:
  void open(const ClusterRecord& record) {
    // A former worker goes on with the slot that it had.
    WorkerDirectory* directory = &node_.directory;
    if (!had_it_ || !usable_txid(*directory, record, slot_)) {
      if (!own_) own_ = open_copy(node_, slot_);
      directory = &*own_;
      if (!copied_txid(*own_, membership_, record, slot_))
        restore_slot(*own_, membership_, record.layout, slot_, cancelled_);
    }
    const std::size_t share = node_.options.memory / 8 / record.layout.workers();
    is_broken_ = false;
    store_ =
        directory->open(membership_.catalog(),
                        {.block_cache_bytes = share / 4,
                         .checkpoint_bytes = std::min(share, kMostUncheckpointedBytes),
                         .on_failure = [this](const std::exception_ptr&) { is_broken_ = true; }});
    revealed_ = store_->checkpointed();
  }

  Node& node_;
  const Membership& membership_;
  WorkerId slot_;
  bool had_it_;
  Cancelled cancelled_;
  SlotLog log_;
  std::atomic<bool> is_broken_ = false;
  std::optional<WorkerDirectory> own_;
  std::unique_ptr<Store> store_;
  TxId revealed_ = 0;
};

Standby::Standby(Node& node, const Membership& membership, ClusterRecord record)
    : node_(node),
      membership_(membership),
      record_(std::move(record)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Standby::~Standby() {
  thread_ = {};
  if (node_.options.meters) node_.options.meters->batches_behind = std::nullopt;
}

void Standby::follow(ClusterRecord record) {
  const std::lock_guard lock(mutex_);
  record_ = std::move(record);
}

void Standby::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "tine-standby");
  const Cancelled cancelled = [stop] { return stop.stop_requested(); };
  std::deque<Copy> copies;
  std::uint32_t layout = 0;
  TxId reached = 0;
  bool is_warm = false;
  for (std::unique_lock lock(mutex_); !cancelled();) {
    const ClusterRecord record = record_;
    lock.unlock();
    Duration pause = kFollowInterval;
    if (node_.options.meters) node_.options.meters->batches_behind = record.entry.txid - reached;
    try {
      if (layout != record.layout.number) {
        copies.clear();
        if (layout != 0) delete_copies(node_);
        const std::optional<WorkerDisk> held = node_.directory.held();
        for (WorkerId slot = 0; slot < record.layout.workers(); ++slot)
          copies.emplace_back(node_, membership_, slot,
                              held && held->placement == record.layout.placement(slot), cancelled);
        layout = record.layout.number;
        is_warm = false;
      }
      for (Copy& copy : copies) copy.catch_up(record);
      reached = record.entry.txid;
      if (!std::exchange(is_warm, true))
        log_info(fmt::format("this standby has every slot's state, as of txid {}", reached));
    } catch (const std::exception& trouble) {
      if (!cancelled()) log_warning(fmt::format("this standby falls behind: {}", trouble.what()));
      pause = kPauseAfterTrouble;
      is_warm = false;
    }
    lock.lock();
    pause_.wait_for(lock, stop, pause, [] { return false; });
  }
}

void adopt_copy(Node& node, const Membership& membership, const ClusterRecord& record,
                WorkerId slot) {
  if (!fs::exists(copy_of(node, slot))) return;
  WorkerDirectory copy = open_copy(node, slot);
  if (copied_txid(copy, membership, record, slot) > usable_txid(node.directory, record, slot))
    node.directory.adopt(copy);
}

void delete_copies(const Node& node) {
  std::error_code ignored;
  fs::remove_all(copies_of(node), ignored);
}

}  // namespace tine::detail
