#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <utility>

#include "admin.hpp"
#include "monitor.hpp"
#include "reader.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::detail {
namespace kafka {
namespace {

class KafkaSource final : public Source {
 public:
  KafkaSource(const Address& address, SourceOptions options, const KafkaSettings& settings)
      : options_(std::move(options)),
        timeout_(settings.connect_timeout),
        properties_(read_properties(settings.properties_file)),
        monitor_(address, properties_, mirror_group(options_.job, properties_)),
        ends_(monitor_.client(), options_.wake) {}

  std::vector<Partition> partitions() override {
    connect();
    return monitor_.partitions();
  }

  Position start(const Partition& partition, const Start& start) override {
    connect();
    const auto extent = monitor_.first_extent(partition);
    if (!extent) throw InputLost(gone(partition));
    if (start.kind == Start::Kind::earliest) return fresh(partition, extent->low);
    if (start.kind == Start::Kind::latest) return fresh(partition, extent->end);

    const bool by_time = start.kind == Start::Kind::time;
    const auto& offsets = looked_up(start);
    const auto found = offsets.find(partition);
    if (found == offsets.end()) return fresh(partition, extent->low);
    return fresh(partition, by_time && found->second < 0 ? extent->end : found->second);
  }

  std::unique_ptr<PartitionReader> open(const Partition& partition, const Position& position,
                                        std::size_t thread) override {
    connect();
    auto identity = from_token(position.token);
    if (foreign(identity)) {
      throw InputLost(
          other_cluster(partition, position.offset, identity.cluster, monitor_.cluster_id()));
    }
    if (is_recreated(partition, identity)) throw InputLost(recreated(partition.topic));
    identity.cluster = monitor_.cluster_id();
    if (identity.topic == TopicId()) identity.topic = monitor_.topic_id(partition.topic);
    const auto extent = monitor_.first_extent(partition);
    if (!extent) throw InputLost(gone(partition));
    return std::make_unique<Reader>(*prefetchers_.at(thread), ends_, monitor_,
                                    Feed(partition, position.offset, std::move(identity),
                                         compaction_of(partition), options_.headers),
                                    extent->end);
  }

  Position recover(const Partition& partition, const Position& position) override {
    connect();
    if (!monitor_.first_extent(partition)) return position;
    return ask([&](const Patience& patience) {
      const auto extent = extent_of(monitor_.client(), partition, patience);
      // What is left of a replaced partition is all new to the job, as is what retention spared.
      return holds(partition, position, extent, patience) ? position : fresh(partition, extent.low);
    });
  }

  void committed(const std::map<Partition, Position>& positions) override {
    Offsets offsets;
    for (const auto& [partition, position] : positions) offsets[partition] = position.offset;
    monitor_.mirror(std::move(offsets));
  }

  std::optional<std::vector<Partition>> with_news(std::size_t thread) override {
    return prefetchers_.at(thread)->with_news();
  }

 private:
  /// Runs requests that the job cannot start without.
  template <class Requests>
  std::invoke_result_t<Requests, const Patience&> ask(Requests requests) const {
    const auto patience = within(timeout_);
    while (true) {
      try {
        return requests(patience);
      } catch (const Retry& trouble) {
        if (Clock::now() < patience.deadline) {
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
          continue;
        }
        throw Error(
            fmt::format("{}; check the address, that the broker runs, and security.protocol in "
                        "the Kafka properties",
                        trouble.what()));
      }
    }
  }

  void connect() {
    if (!prefetchers_.empty()) return;
    ask([&](const Patience& patience) { monitor_.connect(patience); });
    std::vector<std::string> topics;
    for (const auto& partition : monitor_.partitions()) {
      if (partition.number == 0) topics.push_back(partition.topic);
    }
    const std::size_t each =
        (monitor_.partitions().size() + options_.threads - 1) / options_.threads;
    std::vector<std::future<std::unique_ptr<Prefetcher>>> connecting(options_.threads);
    for (auto& prefetcher : connecting) {
      prefetcher = std::async(std::launch::async, [&] {
        auto made = std::make_unique<Prefetcher>(monitor_.client().brokers(), properties_,
                                                 options_.prefetch_bytes / options_.threads, each,
                                                 options_.wake);
        ask([&](const Patience& patience) { made->connect(topics, patience); });
        return made;
      });
    }
    for (auto& prefetcher : connecting) prefetchers_.push_back(prefetcher.get());
    // From here on, the prefetchers notice a new id themselves.
    ask([&](const Patience& patience) { monitor_.check_topic_ids(topics, patience); });
  }

  /// Asks whether the topic is compacted. If that cannot be learnt, it is taken to be.
  std::function<bool()> compaction_of(const Partition& partition) {
    return [brokers = monitor_.client().brokers(), this, topic = partition.topic] {
      try {
        Consumer consumer(brokers, properties_);
        const auto patience = within(std::chrono::seconds(3));
        consumer.partition_count(topic, patience);
        const auto policy = topic_setting(consumer, topic, "cleanup.policy", patience);
        return !policy || policy->find("compact") != std::string::npos;
      } catch (const Retry&) {
        return true;
      }
    };
  }

  Position fresh(const Partition& partition, std::int64_t offset) const {
    return {offset, to_token({.cluster = monitor_.cluster_id(),
                              .topic = monitor_.topic_id(partition.topic)})};
  }

  bool is_recreated(const Partition& partition, const Identity& identity) const {
    const TopicId id = monitor_.topic_id(partition.topic);
    return identity.topic != TopicId() && id != TopicId() && identity.topic != id;
  }

  bool foreign(const Identity& identity) const {
    return !identity.cluster.empty() && identity.cluster != monitor_.cluster_id();
  }

  /// Asks once for all partitions.
  const Offsets& looked_up(const Start& start) {
    const auto key = std::tuple(start.kind, start.time, start.group);
    if (const auto found = starts_.find(key); found != starts_.end()) return found->second;
    Offsets times;
    for (const auto& partition : monitor_.partitions()) {
      times[partition] = std::max<std::int64_t>(start.time.time_since_epoch().count(), 0);
    }
    auto offsets = ask([&](const Patience& patience) {
      return start.kind == Start::Kind::time
                 ? monitor_.client().offsets_at(times, patience)
                 : Group(monitor_.client().brokers(), properties_, start.group)
                       .offsets(times, patience);
    });
    if (std::ranges::none_of(times, [&](const auto& own) { return offsets.contains(own.first); })) {
      throw Error(fmt::format(
          "consumer group '{}' has no offsets for source '{}'; correct its name, or choose "
          "another --start",
          start.group, options_.name));
    }
    return starts_[key] = std::move(offsets);
  }

  bool holds(const Partition& partition, const Position& position, const Extent& extent,
             const Patience& patience) {
    const auto identity = from_token(position.token);
    if (foreign(identity) || is_recreated(partition, identity) || position.offset < extent.low ||
        position.offset > extent.end) {
      return false;
    }
    if (!identity.anchor || identity.anchor->offset < extent.low) return true;
    Fetch fetch(monitor_.client(), partition, identity.anchor->offset);
    const auto first = fetch.await(patience);
    if (first->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (first->offset < position.offset) throw Retry(name_of(partition) + " has a new leader");
      return compaction_of(partition)();
    }
    if (first->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      monitor_.client().fail(first->err, "read " + name_of(partition));
    }
    return continues(*identity.anchor, position.offset, *first, compaction_of(partition));
  }

  SourceOptions options_;
  std::chrono::milliseconds timeout_;
  Properties properties_;
  Monitor monitor_;
  EndWatch ends_;
  std::vector<std::unique_ptr<Prefetcher>> prefetchers_;
  std::map<std::tuple<Start::Kind, Time, std::string>, Offsets> starts_;
};

}  // namespace
}  // namespace kafka

void check_kafka_settings(const KafkaSettings& settings) {
  kafka::read_properties(settings.properties_file);
}

std::unique_ptr<Source> make_kafka_source(std::string_view address, const SourceOptions& options,
                                          const KafkaSettings& settings) {
  return std::make_unique<kafka::KafkaSource>(kafka::parse_address(address), options, settings);
}

}  // namespace tine::detail
