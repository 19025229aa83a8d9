#include <fmt/core.h>

#include "cluster.hpp"
#include "postgres_testing.hpp"

namespace tine::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using IdsByKey = std::map<std::string, std::vector<std::int64_t>>;

class ClusterOutput : public ClusterTest {
 protected:
  ClusterOutput() {
    postgres.run(
        "create table output (arrival bigserial, id bigint, key text, text text check (text <> "
        "'refuse me'))");
  }

  void write_to(const std::string& sink) {
    job = {"test-job", "--param",    "job=rows", "--source", "in=" + topic.address(),
           "--sink",   "out=" + sink};
  }

  /// A key's rows all go to one partition.
  void feed(int rows) {
    KafkaProducer producer(topic);
    for (const std::int64_t end = fed + rows; fed < end; ++fed) {
      const std::string key = fmt::format("k{}", fed % 50);
      model[key].push_back(fed);
      producer.send({.value = row(fed, key), .partition = static_cast<int>(fed % 2)});
    }
    producer.flush();
  }

  /// Through a kill, a pause past the session timeout, and a rescale.
  void expect_each_once_in_order(const std::function<IdsByKey()>& written) {
    for (const char* name : {"a", "b", "c", "d"}) start(name);
    const auto feed_and = [&](const std::function<void()>& fault) {
      feed(5000);
      fault();
      feed(5000);
      nodes[3].await_commit(fmt::format("in:1@{}", fed / 2 - 1));
    };
    feed_and([] {});
    feed_and([&] { nodes[0].end(SIGKILL); });
    feed_and([&] { nodes[1].signal(SIGSTOP); });
    feed_and([&] { nodes[1].signal(SIGCONT); });
    ASSERT_TRUE(eventually([&] { return nodes[3].roles().standbys.size() == 1; }));
    feed_and([&] { EXPECT_EQ(nodes[3].tine("rescale", {"--workers", "3"}).code, 0); });
    for (const int index : {1, 2, 3}) EXPECT_EQ(nodes[index].end(SIGTERM).code, 0);
    catch_up({"b", "c", "d"});
    EXPECT_TRUE(written() == model);
  }

  KafkaTopic topic{2};
  Postgres postgres;
  IdsByKey model;
  std::int64_t fed = 0;
};

TEST_F(ClusterOutput, ReachesKafkaOnceAndInOrder) {
  const KafkaTopic out(3);
  write_to(out.address());
  expect_each_once_in_order([&] {
    IdsByKey ids;
    for (const std::string& value : out.values())
      ids[string_in(value, "key")].push_back(number_in(value, "id"));
    return ids;
  });
}

TEST_F(ClusterOutput, ReachesPostgresOnceAndInOrder) {
  write_to(postgres.address("output"));
  expect_each_once_in_order([&] {
    IdsByKey ids;
    for (const std::string& line : postgres.run("select id, key from output order by arrival")) {
      ids[line.substr(line.find('|') + 1)].push_back(std::stoll(line));
    }
    return ids;
  });
}

TEST_F(ClusterOutput, ABadRecordStopsEveryProcessWithTheWayPastIt) {
  write_to("stdout:");
  topic.append({row(0, "a")}, 0);
  topic.append({row(1, "b", "throw"), row(2, "b")}, 1);
  Words printed;
  for (const Outcome& stopped : run_all({"a", "b"})) {
    expect_failure(stopped, {"told to throw", "--skip in:1@0"});
    printed = printed + lines_of(stopped.out);
  }
  printed = sorted(printed + catch_up({"a", "b"}, {"--skip", "in:1@0"}));
  printed.erase(std::unique(printed.begin(), printed.end()), printed.end());
  EXPECT_THAT(printed, ElementsAre(row(0, "a"), row(2, "b")));
}

TEST_F(ClusterOutput, DeadLettersAndDivertedRowsAreKeptOnceWhicheverSlotHasThem) {
  const KafkaTopic letters;
  write_to(postgres.address("output"));
  job = job + Words{"--on-error", "dead-letter:" + letters.address()};
  // The keys fall into both slots. The last row fails in the sink's encoder, after the shuffle.
  topic.append({row(0, "k0", "refuse me"), row(1, "k1", "refuse me"), row(2, "k2", "refuse me"),
                row(3, "k3", "refuse me")},
               0);
  topic.append({"{", row(4, "k0", "throw"), row(5, "k1"), row(6, "k2", "garble")}, 1);

  std::set<std::size_t> lengths;
  Words flags;
  for (int refused = 0; refused < 4; ++refused) {
    const Outcome stopped = run_all({"a", "b"}, flags).at(1);
    expect_failure(stopped, {"output_text_check", "--divert out:"});
    const std::string address = lines_of(stopped.err.substr(stopped.err.rfind("out:"))).at(0);
    lengths.insert(address.size() - address.find('@'));
    flags = flags + Words{"--divert", address};
  }
  catch_up({"a", "b"}, flags);
  catch_up({"new-a", "new-b"});
  EXPECT_EQ(lengths.size(), 2U) << "each slot numbers its own rows";
  EXPECT_THAT(postgres.run("select id from output"), ElementsAre("5"));
  EXPECT_THAT(letters.values(), testing::SizeIs(7));
  EXPECT_THAT(letters.values(), testing::Contains(HasSubstr("refuse me")).Times(4));
}

}  // namespace
}  // namespace tine::test
