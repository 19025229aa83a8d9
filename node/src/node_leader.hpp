#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <map>

#include "site.hpp"

namespace tine::node {

/// Places processes on nodes, and carries out requests. All that it must remember is in the table,
/// so a follower can take over at any point. For one thread.
class NodeLeader {
 public:
  explicit NodeLeader(const Site& site) : site_(site) {}

  /// Edits the table, and waits for nothing.
  void step(Overview& overview);
  /// Call it while another node leads.
  void stand_by() { absent_since_.clear(); }

 private:
  using Clock = std::chrono::steady_clock;
  /// Nothing if it is worth another try. Otherwise why it failed, which is empty if it did not.
  using Verdict = std::optional<std::string>;

  /// Work that waits on a server, for one phase of one job.
  struct Errand {
    std::shared_future<Verdict> attempt;
    bool wanted = true;
  };

  void place(Overview& overview, JobRecord& job);
  bool is_gone(const Overview& overview, const std::string& node);

  void advance_start(Overview& overview, JobRecord& job);
  void advance_proof(Overview& overview, JobRecord& job);
  void advance_roll(Overview& overview, JobRecord& job);
  void advance_unroll(Overview& overview, JobRecord& job);
  void advance_swap(Overview& overview, JobRecord& job);
  void advance_rebalance(Overview& overview, JobRecord& job);
  void advance_stop(Overview& overview, JobRecord& job);
  /// Whether the job can leave the table.
  bool advance_deletion(Overview& overview, JobRecord& job);
  /// Whether its processes have ended, or its request can wait for that no longer.
  bool has_ended(const Overview& overview, const JobRecord& job);

  /// Repeats `attempt` on another thread until it has a verdict.
  Verdict errand(const JobRecord& job, std::string_view kind, std::function<Verdict()> attempt);
  bool has_no_members(const JobRecord& job);
  std::optional<Mark> mark_of(const JobRecord& job);
  void sweep_bundles(const Table& table);

  const Site& site_;
  std::map<std::string, Clock::time_point> absent_since_;
  std::map<std::string, Errand> errands_;
  std::future<void> sweep_;
  Clock::time_point next_sweep_;
};

}  // namespace tine::node
