#include "cluster.hpp"
#include "console_client.hpp"

namespace tine::test {
namespace {

using detail::Status;
using testing::HasSubstr;

class ClusterConsole : public ClusterTest {
 protected:
  static constexpr int kEach = 100;

  ClusterConsole() {
    job = {"orders", "--source",         "orders=" + topic.address(),
           "--sink", "receipts=stdout:", "--http",
           "0",      "--param",          "slow=filter"};
  }

  KafkaTopic topic{2};
};

TEST_F(ClusterConsole, AnyProcessShowsTheWholeJobAndWhatIsMissing) {
  for (const int partition : {0, 1}) topic.append(Words(kEach, order("ann", 0)), partition);
  Node& first = start("a");
  const ConsoleClient alone(first);
  alone.await([](const Status& now) { return now.problem && now.problem->starts_with("only 1"); });
  EXPECT_NE(alone.fetch("readyz").code, 0);

  Node& second = start("b");
  first.await_commit("orders:0@0");
  Node& standby = start("c");
  const ConsoleClient console(standby);
  Status status = console.await([](const Status& now) {
    std::uint64_t batched = 0;
    for (const detail::BatchNote& batch : now.recent.batches) batched += batch.records;
    return batched == 2 * kEach && now.lag == 0;
  });
  EXPECT_EQ(status.problem, std::nullopt);
  EXPECT_EQ(status.counters.at("records"), 2 * kEach);
  ASSERT_EQ(status.workers.size(), 3);
  for (const std::size_t slot : {0, 1}) {
    EXPECT_EQ(status.workers[slot].slot, slot);
    EXPECT_EQ(status.workers[slot].coordinator, status.workers[slot].address == first.peer);
    EXPECT_GE(status.workers[slot].metrics.counters.at("free_orders"), kEach);
  }
  EXPECT_EQ(status.workers[2].name, standby.peer);
  EXPECT_THAT(console.checked_metrics(),
              HasSubstr(R"(tine_worker_up{tine_job="orders",worker="1"} 1)"));

  // Lag is measured even while no batch is cut.
  first.client().set_active(false, {.timeout = std::chrono::minutes(1)});
  topic.append(Words(50'000, order("ann", 1)), 1);
  console.await([](const Status& now) { return now.lag == 50'000; });

  // Only one worker reads that partition, and so only one is slow.
  first.client().set_active(true, {.timeout = std::chrono::minutes(1)});
  status = console.await(
      [](const Status& now) { return now.bottleneck && now.bottleneck->share > 0.7; });
  EXPECT_THAT(status.bottleneck->name, testing::StartsWith("filter"));
  EXPECT_GT(status.lag, 0);

  standby.end(SIGTERM);
  second.end(SIGKILL);
  status = alone.await([](const Status& now) { return now.problem.has_value(); });
  EXPECT_THAT(alone.checked_metrics(), HasSubstr(R"(tine_up{tine_job="orders"} 0)"));
}

}  // namespace
}  // namespace tine::test
