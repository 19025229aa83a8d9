#pragma once

#include <deque>

#include "auditor.hpp"
#include "feeder.hpp"
#include "machine.hpp"
#include "zookeeper_testing.hpp"

namespace tine::chaos {

using Clock = std::chrono::steady_clock;

/// Who does what, as the job tells it.
struct Roles {
  Machine* coordinator = nullptr;
  std::vector<Machine*> slots;
};

/// The servers, the job's machines, its feed and its auditor. Any call throws once the job has
/// broken a promise.
class Site {
 public:
  static constexpr int kMachines = 4;

  /// Keeps logs, disks and snapshots in `home`.
  explicit Site(const std::filesystem::path& home);

  /// Prints a line with the time, as the job's logs have it.
  static void say(const std::string& text);

  /// Lets time pass.
  void watch(Clock::duration time);
  /// Starts any process that is missing, and polls until `holds`.
  void await(const std::string& what, const std::function<bool()>& holds);
  /// Returns once every process has answered with a record that was fed after the call.
  void await_commits();
  Roles roles();

  /// Ends the feed and the job, compares them with the model, and prints what was compared.
  void finish();

  /// Kafka 4.4 can lose a confirmed commit as it shuts down; see docs/kafka.md.
  test::PrivateBroker kafka{"log.segment.bytes=33554432", "3.8.0"};
  test::PrivateZooKeeper zookeeper;
  std::deque<Machine> machines;

 private:
  void check();
  void await_orders(std::int64_t orders);
  /// Repeats the query while there is an outage.
  detail::QueryReply ask(const std::function<detail::QueryReply(detail::QueryService&)>& query);

  const test::KafkaTopic orders_{{.partitions = kPartitions, .broker = kafka.address()}};
  const test::KafkaTopic lines_{{.partitions = 3, .broker = kafka.address()}};
  std::atomic<std::int64_t> fed_ = 0;
  test::Feeder feeder_;
  std::optional<Auditor> auditor_;
};

}  // namespace tine::chaos
