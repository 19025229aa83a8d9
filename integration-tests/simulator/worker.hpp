#pragma once

#include "storage.hpp"
#include "tine/detail/worker_logic.hpp"

namespace tine::simulator {

/// One slot's simulated store, executor and publisher, under the real WorkerLogic and SlotLog.
class Worker final : public WorkerLogic, private DeltaLog {
 public:
  /// Starts from the machine's disk or a restore point, as the process's record has it.
  Worker(World& world, Machine& machine, Process& process, WorkerId slot);

  bool advance() override;
  void on_shuffle(Epoch epoch, Attempt attempt, WorkerId from, std::vector<Leg> legs);
  void on_input();
  void trim(TxId through) override;

  /// Null unless it has kept that view.
  const Balances* view(const Placement& placement, TxId txid) const;

 private:
  struct Batch {
    Cut cut;
    BatchReport report;
    bool ending = false;
  };

  /// Returns the txid that its state is at.
  TxId load();
  /// Reading the log or a snapshot may fail only once the seat is another's.
  void unless_replaced(const std::function<void()>& read);

  bool has_room() const override;
  void send(ToCoordinator message) override;
  void process(Cut next) override;
  void cancel() override;
  void write(Epoch epoch, const Delta& delta) override;
  void apply(const Delta& delta) override { apply_changes(delta, balances_); }
  void offer(const Delta& delta) override;
  bool delivered_through(TxId txid) const override {
    return outbox_.empty() || outbox_.front().txid > txid;
  }
  void committed(LedgerEntry entry) override;
  void recovered(LedgerEntry entry, bool dropped) override;
  void checkpoint_now() override;
  void release(TxId checkpoint) override;

  void append(Epoch epoch, const Delta& delta) override { log_.append(epoch, delta); }
  void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) override;

  std::optional<Failure> read_input(std::vector<std::vector<Leg>>& legs);
  void gather();
  void fail_batch(Failure failure);
  void write_next();
  void open_view();
  void publish();
  Snapshot snapshot_at(TxId txid) const {
    return {placement_.layout, placement_.slot, txid, seat_.since};
  }

  World& world_;
  Machine& machine_;
  Process& process_;
  const Placement placement_;
  const Seat seat_;
  Timers timers_;
  SlotLog log_;
  bool replaced_ = false;

  std::optional<Batch> batch_;
  std::map<std::pair<Epoch, Attempt>, std::map<WorkerId, std::vector<Leg>>> shuffled_;
  /// As an executor's cache has them, with the batches that have not committed.
  Balances cached_{};
  std::deque<std::pair<Epoch, Delta>> unwritten_;

  Balances balances_{};
  std::deque<std::pair<TxId, Balances>> views_;
  std::deque<Delta> outbox_;
  std::optional<TxId> checkpointed_;
  Millis snapshots_busy_until_ = 0;
};

}  // namespace tine::simulator
