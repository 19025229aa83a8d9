#include "cluster.hpp"

#include <fmt/core.h>

#include <boost/json.hpp>

namespace tine::test {

namespace json = boost::json;

Node::Node(const Words& command, std::string directory)
    : LiveJob(command), data(std::move(directory)), peer([&] {
        const std::string rest = await("joined the cluster ");
        return rest.substr(rest.rfind(' ') + 1);
      }()) {}

Roles Node::roles() {
  const json::value cluster =
      json::parse(client().describe({.timeout = std::chrono::minutes(1)}).rows.at(0)).at("cluster");
  return {cluster.at("workers").as_int64(), json::value_to<std::string>(cluster.at("coordinator")),
          json::value_to<Words>(cluster.at("slots")),
          json::value_to<Words>(cluster.at("standbys"))};
}

Totals Node::scan(const std::string& state) {
  Totals totals;
  detail::ScanRange range{.limit = 10'000};
  do {
    const detail::QueryReply reply =
        client().scan(state, range, {.timeout = std::chrono::minutes(1)});
    for (const std::string& entry : reply.rows)
      totals[string_in(entry, "key")] += number_in(entry, "value");
    range.page = reply.next_page;
  } while (!range.page.empty());
  return totals;
}

Words ClusterTest::command(const std::string& directory, const Words& flags) const {
  return Words{job.at(0),
               "run",
               "--data",
               scratch / directory,
               "--cluster",
               "zk://" + zookeeper + path,
               "--delta-log",
               "kafka://" + log_broker,
               "--snapshots",
               "file:" + (scratch / "shared").string(),
               "--workers",
               std::to_string(workers),
               "--session-timeout",
               "2s"} +
         Words(job.begin() + 1, job.end()) + flags;
}

Node& ClusterTest::start(const std::string& directory, const Words& flags) {
  return nodes.emplace_back(command(directory, flags), scratch / directory);
}

Node& ClusterTest::at(const std::string& peer) {
  for (Node& node : nodes) {
    if (node.peer == peer && node.running()) return node;
  }
  throw Error("no process runs at " + peer);
}

std::vector<Outcome> ClusterTest::run_all(const Words& directories, const Words& flags) {
  std::deque<Process> processes;
  for (const std::string& directory : directories) {
    processes.emplace_back(command(directory, flags + Words{"--until-caught-up"}));
  }
  std::vector<Outcome> outcomes;
  for (Process& process : processes) outcomes.push_back(process.wait());
  return outcomes;
}

Words ClusterTest::catch_up(const Words& directories, const Words& flags) {
  Words lines;
  for (const Outcome& outcome : run_all(directories, flags)) {
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    lines = lines + lines_of(outcome.out);
  }
  return sorted(lines);
}

Words ClusterTest::dump(const Words& directories, const std::string& state) const {
  Words lines;
  for (const std::string& directory : directories) {
    lines = lines +
            lines_of(output_of({"tine", "dump", "--share", "--data", scratch / directory, state}));
  }
  return sorted(lines);
}

Words feed_words(const KafkaTopic& topic, int partitions, int sentences, Totals& model) {
  const std::int64_t before = model["every"];
  KafkaProducer producer(topic);
  for (std::int64_t number = before; number < before + sentences; ++number) {
    const Words words{"every", fmt::format("some-{}", number % 97),
                      fmt::format("only-the-sentence-{}", number)};
    for (const std::string& word : words) ++model[word];
    producer.send({.value = fmt::format("{} {} {}", words[0], words[1], words[2]),
                   .partition = static_cast<int>(number % partitions)});
  }
  producer.flush();
  Words last;
  for (std::int64_t number = before + sentences - partitions; number < before + sentences;
       ++number) {
    last.push_back(fmt::format("sentences:{}@{}", number % partitions, number / partitions));
  }
  return last;
}

Words sorted(Words lines) {
  std::ranges::sort(lines);
  return lines;
}

}  // namespace tine::test
