#pragma once

#include "tine/detail/cluster_messages.hpp"
#include "tine/detail/coordinator.hpp"

namespace tine::detail {

/// A Coordinator in a cluster. It fills the slots, keeps the ledger, registers snapshots, rescales,
/// hands over to another build and ends the run. Like Coordinator, it only turns events into
/// commands.
///
/// The oldest member of each build runs one. While its build is not in force, it only reads the
/// ledger for its members. Safety does not rest on there being one: of two, each write of one fails
/// the other's next.
class Leader {
 public:
  using Instant = Coordinator::Instant;

  struct Send {
    std::vector<Seat> to;
    ToMember message;
  };
  /// Answer with `on_read` or `on_ledger_failed`.
  struct Read {};
  /// Only if the ledger is still at `version`. Answer with `on_written` or `on_ledger_failed`.
  struct Write {
    ClusterRecord record;
    Registry::Version version = 0;
  };
  using Warn = Coordinator::Warn;
  using Command = std::variant<Send, Read, Write, Warn>;

  /// `options.workers` comes from the ledger. `self` must be among the members that it is told.
  Leader(CoordinatorOptions options, Candidate self);

  /// Those of all builds, in order of id.
  void on_members(std::vector<Candidate> members);
  void on_message(MemberId from, ToLeader message, Instant now);

  /// The driver may first add to the record's progress. That commits with the next epoch.
  void on_read(ClusterRecord record, Registry::Version version);
  void on_written(Registry::Version version);
  /// There was no answer, or another has written. A write may have landed, or may yet.
  void on_ledger_failed(Instant now);

  /// Stops the job, in every process.
  void fail(Failure failure, Instant now);
  /// For the epochs from the next on.
  void set_diversions(std::vector<Diversion> diversions) {
    options_.diversions = std::move(diversions);
  }
  /// Null unless batches are being cut.
  Coordinator* coordinator() { return phase_ == Phase::running ? &*coordinator_ : nullptr; }

  std::vector<Command> advance(Instant now);

 private:
  enum class Phase { unread, unseated, raising, running, draining, switching, over };

  bool in_epoch() const { return phase_ == Phase::running || phase_ == Phase::draining; }
  /// Gives up on all that is not in the ledger.
  void start_over();
  void take_charge(Instant now);
  void hand_over(ClusterRecord record, BuildId to);
  void raise_epoch(ClusterRecord record);
  void begin_epoch();
  void run_batches(Instant now);
  void follow_activity();
  void register_snapshot(const Snapshot& snapshot);
  void on_rescale_wanted(RescaleWanted wanted);
  void on_damage(SnapshotDamaged damaged);
  void tend_rescale();
  bool is_switch_due() const;
  void finish_draining();
  void finish_handing_over(Instant now);
  void end(std::optional<Failure> failure);
  void write();
  void announce(Instant now);

  CoordinatorOptions options_;
  Candidate self_;
  std::vector<Candidate> all_members_;
  /// Those of its own build.
  std::vector<Candidate> members_;
  Phase phase_ = Phase::unread;
  std::optional<Coordinator> coordinator_;

  /// As the ledger had it at `version_`.
  ClusterRecord stored_;
  Registry::Version version_ = 0;
  /// What the ledger should hold, if `dirty_`.
  ClusterRecord wanted_;
  bool dirty_ = false;
  /// One read or write is under way at a time.
  bool busy_ = false;
  ClusterRecord writing_;

  /// While it is handing over: the slots whose sinks have all, and how long another build waits.
  std::set<WorkerId> delivered_;
  Instant hand_over_by_;
  std::optional<Failure> fatal_;
  std::size_t missing_ = 0;
  Instant next_read_;
  Instant next_announcement_;
  std::vector<Command> commands_;
};

}  // namespace tine::detail
