#include <fmt/core.h>

#include <csignal>

#include "kafka_testing.hpp"
#include "storm_testing.hpp"
#include "zookeeper_testing.hpp"

namespace tine::test {
namespace {

class StormCluster : public testing::Test {
 protected:
  /// The flags for one of two workers.
  Words worker(const std::string& directory) const {
    return {"--data",      scratch / directory,
            "--cluster",   cluster_,
            "--delta-log", "kafka://" + shared_broker(),
            "--snapshots", "file:" + (scratch / "shared").string(),
            "--workers",   "2",
            "--threads",   "2"};
  }

  Scratch scratch;

 private:
  std::string cluster_ = "zk://" + shared_zookeeper() + unique_zookeeper_path();
};

TEST_F(StormCluster, GroupingsRouteAsDocumentedAcrossTwoWorkers) {
  Process first(kGroupingsJob + worker("a"));
  const std::string second = output_of(kGroupingsJob + worker("b"));
  const Outcome outcome = first.wait();
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Routes routes(outcome.out + second);
  routes.expect_as_documented();
  EXPECT_EQ(routes.spread("fields", "thread", "task").size(), 4);
  for (const char* crossing : {"shuffle", "far", "fields", "all", "global", "direct", "custom"}) {
    EXPECT_EQ(routes.spread(crossing, "local", "by").size(), 2) << crossing;
  }

  const Routes alone(output_of(kGroupingsJob + Words{"--data", scratch / "alone"}));
  EXPECT_EQ(routes.spread("fields", "key", "task"), alone.spread("fields", "key", "task"));
}

TEST_F(StormCluster, ABoltsStateIsExactAfterAWorkerIsKilled) {
  const KafkaTopic topic;
  const Words job{
      "storm-job", "run", "--param",           "job=count", "--source", "words=" + topic.address(),
      "--listen",  "0",   "--session-timeout", "2s"};
  Words words;
  for (int at = 0; at < 20'000; ++at) words.push_back(fmt::format("w{}", at % 10));

  Process first(job + worker("a"));
  const std::string address = first.await("listening for queries on ");
  std::optional<Process> second(job + worker("b"));
  const auto counts_after = [&](int records) {
    const std::string reply =
        output_of(Words{"tine", "query", "--connect", address, "--timeout", "2m", "--after",
                        fmt::format("words:0@{}", records - 1), "counts"} +
                  Words(words.begin(), words.begin() + 10));
    return storm::Value::parse(reply).as_map().at("values").json();
  };
  topic.append(words);
  EXPECT_EQ(counts_after(20'000), storm::Value(storm::Values(10, 2000)).json());

  topic.append(words);
  second->end(SIGKILL);
  topic.append(words);
  second.emplace(job + worker("c"));
  EXPECT_EQ(counts_after(60'000), storm::Value(storm::Values(10, 6000)).json());
}

TEST_F(StormCluster, AWorkerWhoseStreamsDifferIsOfAnotherBuild) {
  const KafkaTopic topic;
  const Words job{"storm-job", "run",      "--param",
                  "job=count", "--source", "words=" + topic.address()};
  Process first(job + worker("a"));
  first.await("joined the cluster");
  setenv("STORM_JOB_FIELD", "1", 1);
  Process second(job + worker("b"));
  unsetenv("STORM_JOB_FIELD");
  second.await("waits for 1 more process");
  EXPECT_THAT(second.err(), testing::HasSubstr("another plan"));
}

TEST_F(StormCluster, ASpoutsTuplesAreNotLostWithAWorker) {
  use_pystorm();
  const Places model = write_sentences(scratch);
  for (const char* spared : {"sentences", "split"}) append_file(scratch / spared, "");
  const Words job = halting_job(scratch) + Words{"--session-timeout", "2s"};
  // The first to join has the first slot, and so the spout.
  Process first(job + worker("a"));
  first.await("joined the cluster");
  Process second(job + worker("b"));
  ASSERT_TRUE(eventually([&] { return is_symlink(scratch / "count"); })) << first.err();
  second.signal(SIGSTOP);
  ASSERT_EQ(kill(std::stoi(read_symlink(scratch / "count")), SIGKILL), 0);
  std::string output = second.end(SIGKILL).out;
  // It may have died in the middle of a line.
  output.erase(output.rfind('\n') + 1);

  output += output_of(job + worker("c"));
  const Outcome outcome = first.wait();
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(places_in(output + outcome.out), model);
  EXPECT_EQ(lines_of(read_file(scratch / "done")).size(), 600);
}

TEST(StormKafka, AFileTopologyIsExactlyOnceThroughKills) {
  use_pystorm();
  const Scratch scratch;
  const KafkaTopic in;
  const KafkaTopic out;
  const Words job{"tine",
                  "run",
                  TINE_SOURCE_DIR "/integration-tests/storm/kafka.yaml",
                  "--data",
                  scratch / "data",
                  "--param",
                  "in=" + in.address(),
                  "--param",
                  "out=" + out.address()};
  Words model;
  for (int round = 0; round < 2; ++round) {
    Words sentences;
    for (int number = round * 2000; number < (round + 1) * 2000; ++number) {
      sentences.push_back(fmt::format("a w{}", number));
      model.push_back(fmt::format(R"(a {{"word":"a","sentence":{},"at":0}})", number));
      model.push_back(fmt::format(R"(w{0} {{"word":"w{0}","sentence":{0},"at":1}})", number));
    }
    in.append(sentences);
    const std::size_t before = out.values().size();
    Process killed(job);
    ASSERT_TRUE(eventually([&] { return out.values().size() > before; })) << killed.err();
  }
  output_of(job + Words{"--until-caught-up"});

  Words written;
  for (const KafkaRecord& record : out.read()) written.push_back(*record.key + " " + *record.value);
  std::ranges::sort(written);
  std::ranges::sort(model);
  EXPECT_EQ(written, model);
}

}  // namespace
}  // namespace tine::test
