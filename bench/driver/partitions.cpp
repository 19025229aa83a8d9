// What a trickle of records costs a job whose other partitions are silent.
#include <deque>

#include "benchmarks.hpp"
#include "cluster.hpp"
#include "tcp_traffic.hpp"
#include "tine/detail/query_client.hpp"

namespace tine::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kFewPartitions = 4;
constexpr int kManyPartitions = 2000;
constexpr int kMovingPartitions = 3;
constexpr auto kBetweenRecords = 10ms;
constexpr auto kTrickleWarmUp = 3s;
constexpr auto kTrickleSpan = 10s;

/// Of all of a job's processes.
struct Cost {
  double cpu_seconds = 0;
  double disk = 0;
  double to_zookeeper = 0;
  double to_peers = 0;
  double to_kafka = 0;

  Cost operator-(const Cost& other) const {
    return {cpu_seconds - other.cpu_seconds, disk - other.disk, to_zookeeper - other.to_zookeeper,
            to_peers - other.to_peers, to_kafka - other.to_kafka};
  }
};

/// Over kTrickleSpan each.
struct TrickleCosts {
  Cost idle;
  Cost loaded;
  double batches = 0;
};

/// Runs `words` on a new topic, embedded if it has no workers.
class Trickle {
 public:
  Trickle(const test::PrivateZooKeeper& zookeeper, int workers, int partitions)
      : zookeeper_(zookeeper.address()),
        topic_(partitions),
        producer_(topic_, {{"linger.ms", "0"}}),
        cluster_(zookeeper, workers),
        ends_(static_cast<std::size_t>(partitions)) {
    for (int partition = 0; partition < partitions; ++partition) send(partition);
    while (std::ssize(children_) < std::max(workers, 1)) {
      const Job& job = jobs_.emplace_back(kWords, topic_);
      children_.emplace_back(workers > 0 ? cluster_.command(job, {"--listen=0"})
                                         : job.command({"--listen=0"}));
    }
    client_.emplace(detail::parse_endpoint(children_.front().await_address()));
    await_commit(partitions);
  }

  TrickleCosts measure() {
    TrickleCosts costs;
    std::this_thread::sleep_for(kTrickleWarmUp);
    Cost before = so_far();
    std::this_thread::sleep_for(kTrickleSpan);
    costs.idle = so_far() - before;

    feed(kTrickleWarmUp);
    const TxId first = await_commit(kMovingPartitions);
    before = so_far();
    feed(kTrickleSpan);
    costs.loaded = so_far() - before;
    costs.batches = static_cast<double>(await_commit(kMovingPartitions) - first);

    if (client_->get("counts", {"word"}, {}).rows != Words{std::to_string(sent_)}) {
      throw std::runtime_error("words is wrong on many partitions");
    }
    return costs;
  }

 private:
  void send(int partition) {
    producer_.send({.value = "word", .partition = partition});
    ++ends_[static_cast<std::size_t>(partition)];
    ++sent_;
  }

  void feed(Clock::duration span) {
    const auto start = Clock::now();
    for (int index = 0; index < span / kBetweenRecords; ++index) {
      send(index % kMovingPartitions);
      std::this_thread::sleep_until(start + (index + 1) * kBetweenRecords);
    }
  }

  /// Of all records in the first `partitions`.
  TxId await_commit(std::size_t partitions) {
    producer_.flush();
    detail::ReadOptions options{.timeout = 5min};
    for (std::size_t partition = 0; partition < partitions; ++partition) {
      options.after.push_back(fmt::format("sentences:{}@{}", partition, ends_[partition] - 1));
    }
    return client_->get("counts", {"word"}, options).txid;
  }

  Cost so_far() const {
    Cost cost;
    for (const Child& child : children_) {
      const test::TcpTraffic traffic(child.pid());
      const std::uint64_t to_zookeeper = traffic.sent_to(zookeeper_);
      const std::uint64_t to_kafka = traffic.sent_to(topic_.broker());
      cost.cpu_seconds += child.cpu_seconds();
      cost.disk += child.bytes_written_to_disk();
      cost.to_zookeeper += static_cast<double>(to_zookeeper);
      cost.to_kafka += static_cast<double>(to_kafka);
      cost.to_peers += static_cast<double>(traffic.sent() - to_zookeeper - to_kafka);
    }
    return cost;
  }

  std::string zookeeper_;
  test::KafkaTopic topic_;
  test::KafkaProducer producer_;
  Cluster cluster_;
  std::vector<std::int64_t> ends_;
  std::int64_t sent_ = 0;
  std::deque<Job> jobs_;
  std::deque<Child> children_;
  std::optional<detail::QueryClient> client_;
};

}  // namespace

Figures many_partitions(Session& /*session*/) {
  const test::PrivateZooKeeper zookeeper;
  Figures figures;
  for (const int workers : {0, 2}) {
    const TrickleCosts few = Trickle(zookeeper, workers, kFewPartitions).measure();
    const TrickleCosts many = Trickle(zookeeper, workers, kManyPartitions).measure();
    // Idle polling is left out of the first two values.
    const auto compare = [&](const char* name, double Cost::*part, double unit) {
      const auto of_batch = [&](const TrickleCosts& costs) {
        return (costs.loaded.*part - costs.idle.*part) / costs.batches;
      };
      const double scale = unit / seconds(kTrickleSpan);
      figures.push_back(
          {fmt::format("partitions/{}/{}", workers > 0 ? "cluster" : "embedded", name),
           {{"many_times_few",
             (many.loaded.*part - many.idle.*part) / (few.loaded.*part - few.idle.*part)},
            {"by_batch", of_batch(many) / of_batch(few)},
            {"few", few.loaded.*part * scale},
            {"many", many.loaded.*part * scale},
            {"few_idle", few.idle.*part * scale},
            {"many_idle", many.idle.*part * scale}},
           "many_times_few and by_batch at most 2"});
    };
    constexpr double kMegabytesAMinute = 60 / 1e6;
    compare("percent_of_core", &Cost::cpu_seconds, 100);
    if (workers == 0) {
      compare("disk_mb_per_minute", &Cost::disk, kMegabytesAMinute);
      continue;
    }
    compare("zookeeper_mb_per_minute", &Cost::to_zookeeper, kMegabytesAMinute);
    compare("peers_mb_per_minute", &Cost::to_peers, kMegabytesAMinute);
    compare("kafka_mb_per_minute", &Cost::to_kafka, kMegabytesAMinute);
  }
  return figures;
}

}  // namespace tine::bench
