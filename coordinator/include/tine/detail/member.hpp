#pragma once

#include "tine/detail/cluster_messages.hpp"

namespace tine::detail {

/// What one process of a cluster does about the ledger's record: which slot it works, and when it
/// takes snapshots and trims its log. It only turns events into commands.
class Member {
 public:
  /// Drop the worker, if any, and start one for this slot from its disk or a restore point. Its
  /// sinks need the output after Layout::delivered. A Reset follows.
  struct Take {
    WorkerId slot = 0;
  };
  struct Leave {};
  /// For the worker's WorkerProtocol.
  struct Tell {
    ToWorker message;
  };
  /// Once the worker has revealed the record's txid, snapshot it, even if nothing has changed, and
  /// answer with `on_snapshot`. It is not asked again.
  struct Checkpoint {};
  /// The log through this txid, and the obsolete snapshots, can go.
  struct Trim {
    TxId through = 0;
  };
  /// To the record's coordinator.
  struct Send {
    ToLeader message;
  };
  struct End {
    std::optional<Failure> failure;
  };
  using Command = std::variant<Take, Leave, Tell, Checkpoint, Trim, Send, End>;

  explicit Member(MemberId id) : id_(id) {}

  /// Carry out the commands before giving the next message, since they go with `record`.
  void on_message(ToMember message);
  /// The snapshot is durable, and the slot's sinks have all their output through its txid.
  void on_snapshot(const Snapshot& snapshot);
  /// The worker's sinks can never go on, so the job must stop.
  void on_broken(Failure failure);
  /// Says again what may have been lost. Call a few times a second.
  void remind();

  std::vector<Command> advance();

  /// The newest that it has heard of. Its serial is 0 before the first.
  const ClusterRecord& record() const { return record_; }

 private:
  void on_record(ClusterRecord record);
  void tend_snapshots(WorkerId slot, bool registered);

  MemberId id_;
  ClusterRecord record_;
  // These belong to the present seat.
  std::optional<Snapshot> unregistered_;
  std::optional<TxId> asked_for_;
  std::optional<Failure> broken_;
  std::vector<Command> commands_;
};

}  // namespace tine::detail
