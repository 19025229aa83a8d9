#pragma once

#include "storage.hpp"
#include "tine/detail/worker_protocol.hpp"

namespace tine::simulator {

/// One slot's store, executor and publisher, around the real WorkerProtocol and SlotLog.
class Worker {
 public:
  /// Starts from the machine's disk or a restore point, as the process's record has it.
  Worker(World& world, Machine& machine, Process& process, WorkerId slot);

  void on_message(ToWorker message);
  void on_shuffle(Epoch epoch, Attempt attempt, WorkerId from, std::vector<Leg> legs);
  void on_input();
  void remind();
  /// Once this txid is revealed.
  void checkpoint_at(TxId txid);
  void trim(TxId through);

  /// Null unless it has kept that view.
  const Balances* view(const Placement& placement, TxId txid) const;

 private:
  struct Batch {
    Cut cut;
    BatchReport report;
    bool ending = false;
  };

  void load();
  /// Reading the log or a snapshot may fail only once the seat is another's.
  void unless_replaced(const std::function<void()>& read);
  void advance();

  void obey(WorkerProtocol::Send& send);
  void obey(WorkerProtocol::Process& process);
  void obey(WorkerProtocol::Cancel cancel);
  void obey(WorkerProtocol::Append append);
  void obey(WorkerProtocol::Reveal& command);
  void obey(WorkerProtocol::Recover& command);

  std::optional<Failure> read_input(std::vector<std::vector<Leg>>& legs);
  void gather();
  void fail_batch(Failure failure);
  void write_next();
  void reveal(const Delta& delta);
  void offer(const Delta& delta);
  void open_view();
  void publish();
  void checkpoint();
  void release_snapshots();

  World& world_;
  Machine& machine_;
  Process& process_;
  const Placement placement_;
  const Seat seat_;
  Timers timers_;
  WorkerProtocol protocol_;
  SlotLog log_;
  bool replaced_ = false;
  bool work_ = true;

  std::optional<Batch> batch_;
  std::map<std::pair<Epoch, Attempt>, std::map<WorkerId, std::vector<Leg>>> shuffled_;
  Delta processed_;
  std::deque<Delta> appended_;
  std::deque<std::pair<Epoch, Delta>> unwritten_;

  TxId revealed_ = 0;
  Balances balances_{};
  std::deque<std::pair<TxId, Balances>> views_;
  std::deque<Delta> outbox_;
  std::optional<TxId> wanted_checkpoint_;
  std::optional<TxId> checkpointed_;
  /// Durable, and waiting for the sink.
  std::deque<Snapshot> unreleased_;
  Millis snapshots_busy_until_ = 0;
};

}  // namespace tine::simulator
