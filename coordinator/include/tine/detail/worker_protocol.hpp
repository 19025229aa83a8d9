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
  /// Log the delta of the batch just processed, then answer with `on_appended` or
  /// `on_append_failed`.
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
  /// There is room for a batch. Call as often as that is so: only news is sent.
  void on_room(bool work);
  /// Has `on_room` say again what it has said, which may have been lost.
  void remind() { said_.reset(); }
  void on_processed(BatchReport report);
  void on_failed(Failure failure);
  void on_appended(Epoch epoch, TxId txid);
  void on_append_failed(Epoch epoch, TxId txid, std::string cause);

  std::vector<Command> advance();

  /// It has no batch.
  bool idle() const { return epoch_ != 0 && !processing_ && !reset_ && !cut_; }

 private:
  /// Ends the batch being processed, and returns whether it still counts.
  bool end_attempt();

  Epoch epoch_ = 0;
  TxId appended_ = 0;
  TxId revealed_ = 0;
  /// The latest cut of this epoch.
  Attempt attempt_ = 0;
  /// Its delta is empty, and is logged only if a Prepare says that another worker has had work.
  bool processed_ = false;
  /// The `work` of the last Ready since that cut.
  std::optional<bool> said_;
  /// The epoch of the batch being processed.
  std::optional<Epoch> processing_;
  // These wait for a cancelled batch to end.
  std::optional<LedgerEntry> reset_;
  std::optional<Cut> cut_;
  std::vector<Command> commands_;
};

}  // namespace tine::detail
