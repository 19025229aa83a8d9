// Topics with many partitions, of which few move.
#include <fmt/core.h>

#include <random>

#include "cluster.hpp"
#include "life_cycle.hpp"
#include "tcp_traffic.hpp"

namespace tine::test {
namespace {

/// Words for the word count, and a model of what it must have committed.
class SparseWords {
 public:
  explicit SparseWords(int partitions) : topic_(partitions), producer_(topic_) {
    for (int partition = 0; partition < partitions; ++partition) send(partition);
  }

  Words job() const { return {"word-count", "--source", "sentences=" + topic_.address()}; }

  void send(int partition) {
    const std::string word = fmt::format("of-{}", partition);
    producer_.send({.value = word, .partition = partition});
    ++counts[word];
    unawaited_.push_back(fmt::format("sentences:{}@{}", partition, offsets[partition]++));
  }
  /// Returns the txid, once all that was sent has committed.
  TxId commit(LiveJob& job) {
    producer_.flush();
    const detail::ReadOptions options{.after = std::exchange(unawaited_, {}),
                                      .timeout = kPatiently.timeout};
    return job.client().get("counts", {"of-0"}, options).txid;
  }

  Totals counts;
  std::map<int, std::int64_t> offsets;

 private:
  KafkaTopic topic_;
  KafkaProducer producer_;
  Words unawaited_;
};

class ManyPartitions : public ClusterTest {
 protected:
  static constexpr int kMany = 300;

  /// What 60 batches, of a record each, add to each of the `counters`.
  static std::vector<std::uint64_t> cost_of_batches(
      SparseWords& words, LiveJob& job,
      const std::function<std::vector<std::uint64_t>()>& counters) {
    const auto trickle = [&](int batches) {
      for (int batch = 0; batch < batches; ++batch) {
        words.send(batch % 3);
        words.commit(job);
      }
    };
    words.commit(job);
    trickle(20);
    const std::vector<std::uint64_t> before = counters();
    trickle(60);
    std::vector<std::uint64_t> added = counters();
    for (std::size_t at = 0; at < added.size(); ++at) added[at] -= before[at];
    return added;
  }

  Words embedded(const std::string& directory) const {
    return Words{job[0], "run", "--data", scratch / directory} + Words(job.begin() + 1, job.end());
  }
};

TEST_F(ManyPartitions, AnEmbeddedBatchLogsNoMoreThanWithFour) {
  const auto logged_with = [&](int partitions) {
    SparseWords words(partitions);
    job = words.job();
    const std::string directory = std::to_string(partitions);
    LiveJob live(embedded(directory));
    const auto log_size = [&] {
      std::uint64_t bytes = 0;
      for (const auto& file : std::filesystem::directory_iterator(scratch / directory / "log"))
        bytes += file.file_size();
      return std::vector{bytes};
    };
    return cost_of_batches(words, live, log_size).at(0);
  };
  EXPECT_LT(logged_with(kMany), 2 * logged_with(4));
}

TEST_F(ManyPartitions, AClustersBatchSendsNoMoreThanWithFour) {
  const auto sent_with = [&](int partitions) {
    SparseWords words(partitions);
    job = words.job();
    path = unique_zookeeper_path();
    for (const char* name : {"a", "b"}) start(name + std::to_string(partitions));
    const auto sent = [&] {
      std::vector<std::uint64_t> bytes(2);
      for (const Node& node : nodes) {
        const TcpTraffic traffic(node.pid());
        bytes[0] += traffic.sent_to(zookeeper);
        bytes[1] += traffic.sent() - traffic.sent_to(zookeeper) - traffic.sent_to(log_broker);
      }
      return bytes;
    };
    const std::vector<std::uint64_t> cost = cost_of_batches(words, nodes[0], sent);
    nodes.clear();
    return cost;
  };
  const std::vector<std::uint64_t> few = sent_with(4);
  const std::vector<std::uint64_t> many = sent_with(kMany);
  EXPECT_LT(many[0], 2 * few[0]) << "to ZooKeeper";
  EXPECT_LT(many[1], 2 * few[1]) << "to peers";
}

TEST_F(ManyPartitions, EveryOffsetOutlastsKillsTakeoversAndRestores) {
  SparseWords words(kMany);
  job = words.job();
  std::mt19937 random(1);
  const auto go_on = [&](LiveJob& live) {
    for (int batch = 0; batch < 25; ++batch) {
      for (int record = 0; record < 4; ++record) words.send(static_cast<int>(random() % kMany));
      words.commit(live);
    }
    EXPECT_EQ(live.describe().offsets, words.offsets);
  };
  const auto go_on_in = [&](Node& node) {
    go_on(node);
    EXPECT_EQ(node.scan("counts"), words.counts);
  };

  start("a").await("this process is the coordinator");
  for (const char* name : {"b", "c"}) start(name);
  go_on_in(nodes[1]);
  nodes[0].end(SIGKILL);
  go_on_in(nodes[2]);
  nodes.clear();
  for (const char* name : {"b", "d"}) start(name);
  go_on_in(nodes[1]);
  take_savepoint(nodes[0], scratch / "of-cluster");
  nodes.clear();

  std::optional<LiveJob> alone(embedded("e") + restoring(scratch / "of-cluster", "no"));
  go_on(*alone);
  alone.emplace(embedded("e"));
  go_on(*alone);
  take_savepoint(*alone, scratch / "of-embedded");
  alone.reset();

  path = unique_zookeeper_path();
  for (const char* name : {"f", "g"}) start(name, restoring(scratch / "of-embedded", "no"));
  go_on_in(nodes[0]);
}

TEST_F(ManyPartitions, OneSilentPartitionHoldsBackTheWindowsOfEveryWorker) {
  constexpr int kPartitions = 100;
  constexpr int kSilent = 77;
  const KafkaTopic topic(kPartitions);
  KafkaProducer producer(topic);
  job = {"hot-items",
         "--source",
         "bids=" + topic.address(),
         "--param",
         "least=1",
         "--sink",
         "hot=file:" + (scratch / "hot.jsonl").string()};
  for (const char* name : {"a", "b"}) start(name);
  std::map<int, int> sent;
  // Enough in a row to be believed, with one for each of as many auctions.
  constexpr int kAuctions = 8;
  const auto bid_at = [&](int partition, int time) {
    for (int auction = 0; auction < kAuctions; ++auction, ++sent[partition]) {
      producer.send({.value = fmt::format(R"({{"auction":{},"at":{}}})", auction, time),
                     .partition = partition});
    }
  };
  const auto commit = [&] {
    producer.flush();
    detail::ReadOptions options = kPatiently;
    for (const auto& [partition, count] : sent)
      options.after.push_back(fmt::format("bids:{}@{}", partition, count - 1));
    nodes[0].client().describe(options);
  };

  for (int partition = 0; partition < kPartitions; ++partition) bid_at(partition, 101'000);
  commit();
  for (int partition = 0; partition < kPartitions; ++partition) {
    if (partition != kSilent) bid_at(partition, 200'000);
  }
  commit();
  bid_at(kSilent, 101'000);
  commit();
  bid_at(kSilent, 200'000);

  Words expected;
  for (int end = 102'000; end <= 110'000; end += 2000) {
    for (int auction = 0; auction < kAuctions; ++auction) {
      expected.push_back(
          fmt::format(R"({{"end":{},"auction":{},"count":{}}})", end, auction, kPartitions + 1));
    }
  }
  const auto written = [&] {
    return lines_of(read_file(scratch / "hot.jsonl")) +
           lines_of(read_file(scratch / "hot.1.jsonl"));
  };
  commit();
  EXPECT_TRUE(eventually([&] { return written().size() >= expected.size(); }));
  EXPECT_EQ(sorted(written()), sorted(expected));
}

}  // namespace
}  // namespace tine::test
