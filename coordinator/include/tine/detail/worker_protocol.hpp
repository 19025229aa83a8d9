#pragma once

#include <optional>
#include <vector>

#include "tine/detail/messages.hpp"

namespace tine::detail {

/// A worker's side of the batch protocol. Like Coordinator, it only turns events into commands.
class WorkerProtocol {
 public:
  struct Send {
    ToCoordinator message;
  };
  /// Answer with `on_processed` or `on_failed`, even after Cancel.
  struct Process {
    Cut cut;
  };
  /// Hurry the batch being processed to its end. Nobody wants its result.
  struct Cancel {};
  /// Log the delta of the batch just processed, then answer with `on_appended`.
  struct Append {
    Epoch epoch = 0;
    TxId txid = 0;
  };
  /// Open the appended deltas through this entry to queries and sinks.
  struct Reveal {
    LedgerEntry entry;
  };
  /// Drop every trace of what is not revealed, then roll forward to this entry from the log.
  struct Recover {
    LedgerEntry entry;
  };
  using Command = std::variant<Send, Process, Cancel, Append, Reveal, Recover>;

  void on_message(ToWorker message);
  /// There may be work, and there is room for it.
  void on_work();
  void on_processed(BatchReport report);
  void on_failed(Failure failure);
  void on_appended(Epoch epoch, TxId txid);

  std::vector<Command> advance();

  /// It has no batch, and has not asked for one.
  bool idle() const { return epoch_ != 0 && !processing_ && !reset_ && !cut_ && !asked_; }

 private:
  struct Attempt {
    Epoch epoch = 0;
    TxId txid = 0;
  };

  /// Ends the attempt, and returns its txid if it still counts.
  std::optional<TxId> end_attempt();

  Epoch epoch_ = 0;
  TxId appended_ = 0;
  TxId revealed_ = 0;
  bool asked_ = false;
  std::optional<Attempt> processing_;
  // These wait for a cancelled batch to end.
  std::optional<LedgerEntry> reset_;
  std::optional<Cut> cut_;
  std::vector<Command> commands_;
};

}  // namespace tine::detail
