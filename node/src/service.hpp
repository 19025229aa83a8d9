#pragma once

#include <shared_mutex>

#include "roster.hpp"
#include "site.hpp"
#include "tine/detail/console.hpp"

namespace tine::node {

/// Answers for the whole cluster. A change is a request in the table, which the leader carries out
/// while this waits for the outcome.
class Service final : public detail::NodeService, public detail::ConsoleJobs {
 public:
  Service(const Site& site, Roster& roster) : site_(site), roster_(roster) {}

  std::shared_ptr<detail::QueryService> job(const std::string& name) override;
  std::uint64_t upload(const std::string& sha256, std::uint64_t size, std::uint64_t offset,
                       const std::string& chunk, Duration timeout) override;
  detail::JobInfo submit(const detail::Bundle& bundle, std::uint32_t workers,
                         std::uint32_t standbys, const detail::JobCall& call) override;
  detail::JobInfo upgrade(const detail::Bundle& bundle, bool keep_arguments,
                          const detail::JobCall& call) override;
  detail::JobInfo rebalance(std::uint32_t workers, const detail::JobCall& call) override;
  void kill(const detail::JobCall& call) override;
  void delete_job(const detail::JobCall& call) override;
  detail::Listing list_jobs(Duration timeout) override;
  detail::JobInfo describe_job(const detail::JobCall& call) override;
  std::vector<detail::LogTail> logs(std::uint32_t process, std::uint32_t lines,
                                    const detail::JobCall& call) override;

  std::vector<detail::ConsoleJob> jobs() override;
  std::shared_ptr<detail::QueryService> service(const std::string& name) override;
  bool ready() override { return ready_; }

  /// Returns once every process of the job has obeyed.
  void set_active(bool active, const detail::JobCall& call);
  /// Whether the node is in touch with ZooKeeper.
  void set_ready(bool ready) { ready_ = ready; }
  /// Once the site is stopping: returns when no `check` is left running.
  void await_checks() { const std::unique_lock none(checks_); }

 private:
  /// Takes the job to `stopping` or `deleting`, whatever it is doing, and waits for the outcome.
  void end(const detail::JobCall& call, Phase phase);
  std::string check(const JobRecord& job, Time deadline);
  /// Throws the request's failure.
  void await(const Request& request) const;
  /// Waits until the processes are as active as the job should be, and returns whether that is.
  bool await_obedience(const std::string& name, Time deadline) const;

  const Site& site_;
  Roster& roster_;
  std::atomic<bool> ready_ = false;
  std::shared_mutex checks_;
};

/// A job by its name, through whichever of its processes answers. A query waits, within its
/// timeout, for a job that is restarting or moving.
std::shared_ptr<detail::QueryService> routed_job(const Site& site, Roster& roster, Service& service,
                                                 std::string name);

}  // namespace tine::node
