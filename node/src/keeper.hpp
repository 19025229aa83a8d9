#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "launch.hpp"
#include "tine/detail/stream_server.hpp"

namespace tine::node {

/// Keeps one process of a job running, on a thread of its own: it restarts it with back-off, holds
/// it to its memory limit, and rotates its log. It takes over the process that an earlier run of
/// the node left in its directory.
class Keeper {
 public:
  /// With no `job`, it only stops what it finds. `changed` is called when the status has.
  Keeper(const Site& site, const std::string& job_id, std::uint32_t number,
         std::optional<JobRecord> job, Orders orders, std::function<void()> changed);
  /// Stops the process, and waits.
  ~Keeper();

  ProcessStatus status() const;
  void follow(Orders orders) { orders_ = orders; }
  /// Begins to stop the process, for good.
  void stop();
  bool stopped() const { return stopped_; }

 private:
  /// The file `process`, by which a later run of the node finds it.
  struct Record {
    ProcessId id;
    std::uint32_t run = 0;
    std::uint32_t restarts = 0;
    /// Where its output begins in the log.
    std::uint64_t offset = 0;
    std::string address;

    BOOST_DESCRIBE_CLASS(Record, (), (id, run, restarts, offset, address), (), ())
  };

  void keep();
  void adopt();
  void start();
  void watch();
  void end();
  void talk();
  void report(const std::string& ending, const std::string& words, Duration delay);

  void update(const std::function<void(ProcessStatus&)>& edit);
  /// False once it has been told to stop.
  bool pause(Duration time);

  const Site& site_;
  const std::optional<JobRecord> job_;
  const fs::path directory_;
  const fs::path log_ = log_in(directory_);
  const fs::path record_file_ = directory_ / "process";
  const std::function<void()> changed_;

  Record record_;
  std::optional<Child> child_;
  /// Where the child listens for queries.
  std::optional<detail::ReservedPort> port_;

  mutable std::mutex mutex_;
  std::condition_variable told_;
  ProcessStatus status_;
  bool stopping_ = false;
  std::atomic<Orders> orders_;
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace tine::node
