#pragma once

#include "../source_watch.hpp"
#include "membership.hpp"
#include "tine/detail/leader.hpp"
#include "tine/detail/task_queue.hpp"

namespace tine::detail {

/// Drives a Leader in the oldest member of a build. It must outlive the tasks that it posts.
class Leadership {
 public:
  using Send = std::function<void(const std::vector<Seat>&, ToMember)>;

  /// It is driven from the thread of `control`, and uses the ledger on that of `registry`.
  Leadership(Membership& membership, BoundJob& job, TaskQueue& control, TaskThread& registry,
             Send send);

  Leader& leader() { return leader_; }
  void tick(const Committed& committed);
  /// Returns whether it had anything to do.
  bool advance();
  /// At the job's end.
  void finish(const Committed& committed) { sources_.finish(committed); }

 private:
  void obey(Leader::Send& command);
  void obey(Leader::Read read);
  void obey(Leader::Write& write);
  static void obey(const Leader::Warn& warning);
  /// `request` runs on the registry's thread, and returns the task that takes its answer.
  void ask_ledger(std::function<TaskQueue::Task()> request);
  void on_read(ClusterRecord record, Registry::Version version);

  Membership& membership_;
  BoundJob& job_;
  TaskQueue& control_;
  TaskThread& registry_;
  Send send_;
  // These two are for the registry's thread.
  StoredLedger ledger_;
  /// The build's catalog has been stored since it came into force.
  bool has_installed_ = false;
  Leader leader_;
  SourceWatch sources_;
  /// This process's --start and --accept-loss have committed.
  bool amended_ = false;
  bool ledger_away_ = false;
  std::chrono::steady_clock::time_point patience_ends_ =
      std::chrono::steady_clock::now() + kListingPatience;
};

}  // namespace tine::detail
