#pragma once

#include <deque>

#include "auditor.hpp"
#include "feeder.hpp"
#include "machine.hpp"

namespace tine::chaos {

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

  struct Pauses {
    Clock::duration commits{};
    Clock::duration output{};
  };

  /// Keeps logs and disks in `home`. It has so many brokers, and as many ZooKeepers.
  Site(const std::filesystem::path& home, int servers);

  /// Prints a line with the time, as the job's logs have it.
  static void say(const std::string& text);

  /// Lets time pass.
  void watch(Clock::duration time);
  /// Starts any process that is missing, and polls until `holds`.
  void await(const std::string& what, const std::function<bool()>& holds);
  /// Returns once every process has answered with a record that was fed after the call, and the
  /// output has grown since.
  void await_commits();
  /// Returns once every replica of every topic is in sync.
  void await_replicas();
  /// Returns once Kafka has dropped that broker, which is when it elects its successors.
  void await_election(int without);
  /// The longest since the last call.
  Pauses take_pauses();
  Roles roles();

  /// Ends the feed and the job, compares them with the model, and prints what was compared.
  void finish();

  const test::ServerGroup kafka;
  const test::ServerGroup zookeeper;
  const test::ServerGroup store{"s3", 1};
  Proxy store_link{store.address_of(1)};
  std::deque<Machine> machines;

 private:
  void check();
  void await_orders(std::int64_t orders);
  /// Repeats the query while there is an outage.
  detail::QueryReply ask(const std::function<detail::QueryReply(detail::QueryService&)>& query);

  test::TopicOptions topic(int partitions) const;
  std::int64_t output_end();

  const test::KafkaTopic orders_{topic(kPartitions)};
  const test::KafkaTopic lines_{topic(3)};
  std::atomic<std::int64_t> fed_ = 0;
  test::Feeder feeder_;
  std::optional<Auditor> auditor_;
  std::mutex output_mutex_;
  Stillness output_;
  std::jthread output_watch_;
};

}  // namespace tine::chaos
