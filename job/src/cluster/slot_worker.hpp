#pragma once

#include "membership.hpp"
#include "slot_disk.hpp"
#include "snapshot_uploader.hpp"
#include "tine/detail/member.hpp"
#include "tine/detail/worker.hpp"

namespace tine::detail {

/// The worker of the slot that this process holds, with its disk, its log and its snapshots.
class SlotWorker final : private WorkerHost, private DeltaLog {
 public:
  /// What it is part of. The callbacks are as in WorkerHost.
  struct Setting {
    Node& node;
    Membership& membership;
    Member& member;
    BoundJob& job;
    std::atomic<bool>& work_wanted;
    Exchange& exchange;
    std::function<void()> wake;
    std::function<void(ToLeader)> send;
    /// This process cannot go on as the slot's worker.
    std::function<void(Failure)> fail_alone;
  };

  /// Brings the slot up to the member's record. Throws Retry if the session ends meanwhile.
  SlotWorker(Setting setting, WorkerId slot);
  ~SlotWorker() override;

  Worker& worker() { return *worker_; }
  /// Acts on what has become of its snapshots.
  void tend_snapshots() { news_.run(TaskQueue::kNoWait); }
  /// The txid that this process's disk is at.
  TxId checkpointed() const { return store_->checkpointed(); }
  /// At the record's txid. All that it shares with the snapshot before is checked first.
  void snapshot_now();
  /// In the background.
  void tidy(TxId trim_through);
  /// Asks the ledger. False also if it does not answer. Safe on any thread.
  static bool holds(const Membership& membership, WorkerId slot, Epoch since);

 private:
  bool cancelled() const;
  void post(TaskQueue::Task task);
  void register_snapshot();
  Snapshot snapshot_at(TxId txid) const {
    return {placement_.layout, placement_.slot, txid, since_};
  }

  std::unique_ptr<Store> open_store(StoreOptions options) override;
  void wake() override { setting_.wake(); }
  void send(ToCoordinator message) override;
  void revealed(Committed committed) override;
  void checkpointed(TxId txid) override;
  void released(TxId checkpoint) override;
  void before_open() override;
  void failed(Failure failure, bool of_sink) override;

  // The slot's log, with a `replay` that waits out a broker that is away.
  void append(Epoch epoch, const Delta& delta) override { log_.own().append(epoch, delta); }
  void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) override;
  void trim(TxId through) override { log_.own().trim(through); }

  const Setting setting_;
  const Placement placement_;
  const Epoch since_;
  std::atomic<bool> closing_ = false;
  SlotReplay log_;
  std::atomic<bool> check_last_snapshot_ = false;
  /// No snapshot before this txid can be registered any more.
  TxId first_snapshot_ = 0;
  /// The snapshots that are whole, and wait for the sinks to pass them.
  std::set<TxId> written_;
  TxId released_ = 0;
  TaskQueue news_;
  Store* store_ = nullptr;
  std::optional<SnapshotUploader> uploader_;
  std::optional<Worker> worker_;
  TaskThread tidier_{"tine-tidy"};
};

}  // namespace tine::detail
