#include <fmt/core.h>

#include "feeder.hpp"
#include "killer.hpp"
#include "output_kills.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

using KafkaOutput = OutputKillTest;

std::vector<std::int64_t> ids_in(const std::vector<std::string>& rows) {
  std::vector<std::int64_t> ids;
  for (const std::string& one : rows) ids.push_back(number_in(one, "id"));
  return ids;
}

bool counts_up_to(const std::vector<std::int64_t>& ids, std::int64_t end) {
  std::int64_t next = 0;
  return std::ranges::all_of(ids, [&](std::int64_t id) { return id == next++; }) && next == end;
}

std::uintmax_t bytes_under(const std::filesystem::path& directory) {
  std::uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(directory)) {
    std::error_code not_a_file;
    const std::uintmax_t size = file.file_size(not_a_file);
    if (!not_a_file) bytes += size;
  }
  return bytes;
}

TEST_F(KafkaOutput, ArrivesOnceAndInOrderThroughThirtyKills) {
  const KafkaTopic out(3);
  expect_exactly_once(
      out.address(), [&] { return std::ssize(out.read()); },
      [&] {
        IdsByKey ids;
        for (const KafkaRecord& record : out.read()) {
          ids[record.key.value()].push_back(number_in(record.value.value(), "id"));
        }
        return ids;
      });
}

TEST_F(KafkaOutput, IsNotWrittenAgainFromAnEmptyDiskUnlessThatIsWanted) {
  const KafkaTopic out;
  const std::string in = input({row(0, "a")});
  const Words command = rows_job(in, out.address()) + Words{"--until-caught-up"};
  output_of(command);
  std::filesystem::remove_all(data);
  expect_failure(run(command), {"--from-savepoint", "--republish yes"});
  const Outcome again = run(command);
  expect_failure(again, {"--republish yes"});
  EXPECT_EQ(out.values().size(), 1U);
  output_of(offered_command(again));
  output_of(command);
  EXPECT_EQ(out.values().size(), 2U);

  // What another job has put into a topic is not this one's output.
  std::filesystem::remove_all(data);
  const KafkaTopic other;
  other.append({"from elsewhere"});
  catch_up(rows_job(in, other.address()));
  EXPECT_EQ(other.values().size(), 2U);
}

TEST_F(KafkaOutput, SurvivesATransactionThatTimesOut) {
  const KafkaTopic in;
  const KafkaTopic out;
  append_file(scratch / "kafka.properties", "transaction.timeout.ms=4000\n");
  const Words command = rows_job(in.address(), out.address()) +
                        Words{"--kafka-properties", scratch / "kafka.properties"};
  Feeder feeder(in, 1, 3, [](std::int64_t id) { return row(id, "k"); });

  // A transaction that is open hides whatever follows it, until the broker aborts it.
  KafkaProducer bystander(out);
  std::ptrdiff_t marks = 0;
  const auto sees_all_marks = [&] { return std::ranges::count(out.values(), "mark") == marks; };
  LiveJob job(command);
  // One is open for a small part of the time, so the job is frozen until that is caught.
  std::mt19937 random(9);
  do {
    ASSERT_LT(marks, 1000) << "no pause left a transaction open";
    job.signal(SIGCONT);
    job.client().describe({.seen = job.describe().txid + 1, .timeout = 2min});
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 10'000));
    job.signal(SIGSTOP);
    bystander.send({.value = "mark"});
    bystander.flush();
    ++marks;
  } while (sees_all_marks());
  job.end(SIGKILL);
  const std::int64_t total = feeder.finish();
  ASSERT_TRUE(eventually(sees_all_marks));
  ASSERT_LT(std::ssize(out.values()) - marks, describe().consumed);

  catch_up(command);
  std::vector<std::string> rows = out.values();
  std::erase(rows, "mark");
  EXPECT_TRUE(counts_up_to(ids_in(rows), total));
}

TEST_F(KafkaOutput, FeedsAnotherJobExactlyOnce) {
  const KafkaTopic in(2);
  const KafkaTopic between(3);
  Feeder feeder(in, 2, 3, [](std::int64_t id) { return row(id, fmt::format("k{}", id % 10)); });
  const Words first = rows_job(in.address(), between.address());
  Killer killer(first, data);
  data = scratch / "second";
  const Words second = rows_job(between.address(), "file:" + std::string(scratch / "out"));
  for (int kill = 0; kill < 4; ++kill) {
    Process downstream(second);
    killer.kill_working(1000ms);
    EXPECT_EQ(downstream.end(SIGKILL).code, 128 + SIGKILL);
  }
  EXPECT_GT(describe().consumed, 0);

  const std::int64_t total = feeder.finish();
  catch_up(first);
  catch_up(second);
  std::vector<std::int64_t> ids = ids_in(lines_of(read_file(scratch / "out")));
  std::ranges::sort(ids);
  EXPECT_TRUE(counts_up_to(ids, total));
  Totals expected;
  for (std::int64_t id = 0; id < total; ++id) ++expected[fmt::format("k{}", id % 10)];
  EXPECT_EQ(dump("seen"), expected);
}

TEST_F(KafkaOutput, ThatIsTooLargeIsABadRecord) {
  const KafkaTopic out({.config = {{"max.message.bytes", "10000"}}});
  const std::string in = input({row(0, "a"), row(1, "a", std::string(20'000, 'x')), row(2, "a")});
  const Outcome stopped = run(rows_job(in, out.address()) + Words{"--until-caught-up"});
  expect_failure(stopped, {"bytes", "--skip 'in:0@1#"});
  output_of(offered_command(stopped));
  EXPECT_THAT(out.values(), ElementsAre(row(0, "a"), row(2, "a")));
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));
}

TEST_F(KafkaOutput, ThatIsDownHoldsBackTheInputButNotQueries) {
  constexpr std::int64_t kRows = 300'000;
  constexpr std::uint64_t kMemory = 128 << 20;
  PrivateBroker broker;
  const KafkaTopic out({.broker = broker.address()});
  LiveJob job(rows_job(input({row(0, "k")}), out.address()) + Words{"--memory", "128M"});
  ASSERT_TRUE(eventually([&] { return out.read().size() == 1; })) << job.err();

  broker.stop();
  const std::string padding(1000, 'x');
  for (std::int64_t id = 1; id < kRows;) {
    std::vector<std::string> rows;
    while (id < kRows && rows.size() < 10'000) rows.push_back(row(id++, "k", padding));
    input(rows);
  }
  // It has stopped reading once nothing commits for a while, with input left.
  Description held = job.describe();
  const auto commits_again = [&] {
    return error_of([&] { job.client().describe({.seen = held.txid + 1, .timeout = 2s}); }) ==
           "no error";
  };
  while (commits_again()) held = job.describe();
  EXPECT_GT(held.consumed, 1);
  EXPECT_LT(held.consumed, kRows);
  EXPECT_THAT(job.client().get("seen", {"k"}, {}).rows, ElementsAre(std::to_string(held.consumed)));
  EXPECT_LT(bytes_under(data), kMemory);
  const std::uint64_t peak_while_down = job.peak_resident_bytes();

  broker.start();
  job.await_commit(fmt::format("in:0@{}", kRows - 1));
  if (kMemoryIsTrue) {
    EXPECT_LT(peak_while_down, kMemory * 6 / 5);
    EXPECT_LT(job.peak_resident_bytes(), kMemory * 6 / 5);
  }
  EXPECT_EQ(job.end(SIGTERM).code, 0);
  catch_up(rows_job(input({}), out.address()));
  EXPECT_TRUE(counts_up_to(ids_in(out.values()), kRows));
}

}  // namespace
}  // namespace tine::test
