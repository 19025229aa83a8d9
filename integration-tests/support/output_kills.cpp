#include "output_kills.hpp"

#include <fmt/core.h>

#include "feeder.hpp"
#include "killer.hpp"

namespace tine::test {
namespace {

constexpr int kPartitions = 4;

/// A key's rows all lie in one partition, so they have an order.
std::string key_of(std::int64_t id) { return fmt::format("key-{}", id % (25 * kPartitions)); }

}  // namespace

void OutputKillTest::expect_exactly_once(const std::string& address,
                                         const std::function<std::int64_t()>& count,
                                         const std::function<IdsByKey()>& read) {
  const KafkaTopic in(kPartitions);
  Feeder feeder(in, kPartitions, 3, [](std::int64_t id) { return row(id, key_of(id)); });
  const Words command = rows_job(in.address(), address);
  Killer killer(command, data);
  int while_starting = 0;
  int with_output_pending = 0;
  int after_publishing = 0;
  std::int64_t published = 0;
  for (int kill = 0; kill < 30; ++kill) {
    if (kill % 5 == 0) {
      while_starting += killer.kill_starting() ? 1 : 0;
      continue;
    }
    killer.kill_working(std::chrono::milliseconds(kill % 2 == 0 ? 100 : 1200));
    const std::int64_t decided = describe().consumed;
    const std::int64_t before = std::exchange(published, count());
    ASSERT_LE(published, decided) << "output is ahead of the ledger, or repeated";
    with_output_pending += published < decided ? 1 : 0;
    after_publishing += published > before ? 1 : 0;
  }
  EXPECT_GE(while_starting, 2);
  EXPECT_GE(with_output_pending, 3);
  EXPECT_GE(after_publishing, 3);

  IdsByKey expected;
  const std::int64_t total = feeder.finish();
  for (std::int64_t id = 0; id < total; ++id) expected[key_of(id)].push_back(id);
  catch_up(command);
  EXPECT_EQ(count(), total);
  EXPECT_TRUE(read() == expected);
  fmt::print("{} rows; {} kills in start-up, {} with output pending, {} after publishing\n", total,
             while_starting, with_output_pending, after_publishing);
}

}  // namespace tine::test
