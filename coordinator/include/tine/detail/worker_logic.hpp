#pragma once

#include <atomic>
#include <deque>

#include "tine/detail/worker_protocol.hpp"

namespace tine::detail {

/// All that a slot's worker decides: what is logged, revealed, replayed and delivered, and when a
/// checkpoint lets go of the log. A subclass is its store, executors, log writer and sinks, real or
/// simulated. One thread drives it.
class WorkerLogic {
 public:
  /// Sources set `work_wanted`.
  explicit WorkerLogic(std::atomic<bool>& work_wanted) : work_wanted_(work_wanted) {}
  virtual ~WorkerLogic() = default;

  void on_message(ToWorker message) { protocol_.on_message(std::move(message)); }
  /// Says again what may have been lost.
  void remind() { protocol_.remind(); }
  /// Has a checkpoint made once this txid is revealed.
  void checkpoint_at(TxId txid) { wanted_checkpoint_ = txid; }
  /// Has `release` called for a checkpoint, once the sinks have passed it.
  void watch_checkpoint(TxId txid) { checkpoints_.push_back(txid); }
  /// Whether the sinks have all output through that txid.
  bool has_delivered(TxId txid) const { return revealed_ >= txid && delivered_through(txid); }
  /// Acts on all that has happened, and returns whether the protocol had anything to do.
  virtual bool advance();

 protected:
  /// Brings a store that is at `checkpoint` up to `through`. The sinks have all output through
  /// `delivered`, and `log` has every delta after the earlier of the two.
  void roll_forward(DeltaLog& log, TxId checkpoint, TxId through, TxId delivered);

  // Each `process` ends in one of the first two, and each `write` that is current in one of the
  // rest.
  void on_processed(Delta delta, BatchReport report);
  void on_failed(Failure failure) { protocol_.on_failed(std::move(failure)); }
  void on_written(Epoch epoch, TxId txid) { protocol_.on_appended(epoch, txid); }
  void on_write_failed(Epoch epoch, TxId txid, std::string cause) {
    protocol_.on_append_failed(epoch, txid, std::move(cause));
  }

  /// A write that is not need not be made. Safe on any thread.
  bool is_current(Epoch epoch) const { return epoch == epoch_; }
  bool idle() const { return protocol_.idle(); }
  TxId revealed() const { return revealed_; }
  /// How many deltas wait for their commit.
  std::size_t pending() const { return appended_.size(); }
  std::size_t pending_bytes() const;
  /// Whether it may take another batch.
  virtual bool has_room() const;
  /// Whether it asks for one.
  virtual bool wants_batch() const { return work_wanted_; }

  std::atomic<bool>& work_wanted_;

 private:
  virtual void send(ToCoordinator message) = 0;
  virtual void process(Cut cut) = 0;
  virtual void cancel() = 0;
  /// To the log, in the background and in order.
  virtual void write(Epoch epoch, const Delta& delta) = 0;
  virtual void apply(const Delta& delta) = 0;
  /// To the sinks.
  virtual void offer(const Delta& delta) = 0;
  virtual bool delivered_through(TxId txid) const = 0;
  // After either, the store is at that entry. `dropped` says that a processed batch was.
  virtual void committed(LedgerEntry entry) = 0;
  virtual void recovered(LedgerEntry entry, bool dropped) = 0;
  virtual void checkpoint_now() = 0;
  /// That checkpoint's deltas are no longer needed.
  virtual void release(TxId checkpoint) = 0;

  void obey(WorkerProtocol::Send& command) { send(std::move(command.message)); }
  void obey(WorkerProtocol::Process& command);
  void obey(WorkerProtocol::Cancel /*command*/) { cancel(); }
  void obey(WorkerProtocol::Append command);
  void obey(WorkerProtocol::Reveal& command);
  void obey(WorkerProtocol::Recover& command);
  void reveal(const Delta& delta);

  WorkerProtocol protocol_;
  DeltaLog* log_ = nullptr;
  std::atomic<Epoch> epoch_;
  Delta processed_;
  std::deque<Delta> appended_;
  TxId revealed_ = 0;
  /// Those that wait for the sinks to pass them.
  std::deque<TxId> checkpoints_;
  std::optional<TxId> wanted_checkpoint_;
};

}  // namespace tine::detail
