#include "log_topic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "admin.hpp"

namespace tine::detail::kafka {
namespace {

constexpr int kReplicas = 3;
/// Kafka's default, which is room for a frame or for one of the producer's batches.
constexpr std::int64_t kMessageBytes = 1'048'588;
/// Trimming frees whole segments.
constexpr std::int64_t kSegmentBytes = 32 << 20;
/// One broker may hear of a new topic or partition this much later than another.
constexpr auto kPropagation = std::chrono::seconds(1);
constexpr int kLogPauseMs = 10;

const Properties& required_settings() {
  static const Properties settings = {{"cleanup.policy", "delete"},
                                      {"retention.ms", "-1"},
                                      {"retention.bytes", "-1"},
                                      {"unclean.leader.election.enable", "false"},
                                      {"message.timestamp.type", "CreateTime"}};
  return settings;
}

}  // namespace

LogTopic::LogTopic(std::string brokers, Properties properties, std::string name,
                   Clock::duration timeout)
    : properties_(std::move(properties)),
      name_(std::move(name)),
      timeout_(timeout),
      client_(RD_KAFKA_PRODUCER, std::move(brokers),
              overlaid({{"topic.metadata.propagation.max.ms", "0"}}, properties_)) {}

void LogTopic::refuse(std::string_view why) const {
  throw Error(
      fmt::format("the job's delta log, Kafka topic '{}' at {}, {}", name_, brokers(), why));
}

Metadata LogTopic::describe(const Patience& patience) {
  client_.partition_count(name_, patience);  // Waits for a connection.
  const rd_kafka_metadata_t* answer = nullptr;
  const auto wait = std::chrono::duration_cast<std::chrono::milliseconds>(timeout_);
  if (const auto code = rd_kafka_metadata(client_.get(), 0, client_.topic(name_), &answer,
                                          static_cast<int>(wait.count()))) {
    client_.fail(code, fmt::format("describe Kafka topic '{}'", name_));
  }
  return Metadata(answer);
}

void LogTopic::provide(int slots) {
  const Patience patience = within(timeout_);
  if (client_.partition_count(name_, patience) == 0) {
    const int replicas = std::clamp(describe(patience)->broker_cnt, 1, kReplicas);
    Properties config =
        overlaid(required_settings(), {{"segment.bytes", std::to_string(kSegmentBytes)},
                                       {"max.message.bytes", std::to_string(kMessageBytes)},
                                       {"min.insync.replicas", replicas == kReplicas ? "2" : "1"}});
    if (replicas < kReplicas) config["flush.messages"] = "1";
    create_topic(client_, name_, slots, config, patience, replicas);
  }
  bool grown = false;
  for (int count = 0; (count = client_.partition_count(name_, patience)) < slots;) {
    if (count != 0 && !std::exchange(grown, true)) grow(slots, patience);
    client_.poll(kLogPauseMs);
  }
  // A leader is named before it serves, and the first append would wait for it.
  for (int slot = 0; slot < slots; ++slot) {
    client_.offsets_at({{{name_, slot}, RD_KAFKA_OFFSET_END}}, patience);
  }
}

void LogTopic::grow(int slots, const Patience& patience) {
  const auto action = fmt::format("add partitions to Kafka topic '{}'", name_);
  ErrorText text{};
  const Owner<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> change(
      rd_kafka_NewPartitions_new(name_.c_str(), static_cast<std::size_t>(slots), text.data(),
                                 text.size()));
  if (!change) throw Error(fmt::format("cannot {}: {}", action, text.data()));
  const auto reply = client_.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = change.get();
    rd_kafka_CreatePartitions(client_.get(), &request, 1, options, replies);
  });
  std::size_t count = 0;
  const auto code =
      rd_kafka_topic_result_error(*rd_kafka_CreatePartitions_result_topics(reply.get(), &count));
  // The second says that it has that many already.
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_INVALID_PARTITIONS) {
    client_.fail(code, action);
  }
}

void LogTopic::require(int slots, const Patience& patience) {
  int count = client_.partition_count(name_, patience);
  const auto until = Clock::now() + kPropagation;
  while (count < slots && Clock::now() < until) {
    client_.poll(kLogPauseMs);
    count = client_.partition_count(name_, {until + timeout_, patience.cancelled});
  }
  if (count >= slots) return;
  refuse(
      fmt::format("{}. Check that --delta-log names the job's Kafka cluster; if the topic was "
                  "deleted, the batches since the last snapshot are lost",
                  count == 0 ? "is gone" : fmt::format("has {} partitions, not {}", count, slots)));
}

Properties LogTopic::settings(const Patience& patience) {
  const auto action = fmt::format("read the settings of Kafka topic '{}'", name_);
  const Owner<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name_.c_str()));
  const auto reply = client_.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = resource.get();
    rd_kafka_DescribeConfigs(client_.get(), &request, 1, options, replies);
  });
  std::size_t count = 0;
  const auto* described = *rd_kafka_DescribeConfigs_result_resources(reply.get(), &count);
  if (const auto code = rd_kafka_ConfigResource_error(described)) client_.fail(code, action);
  Properties found;
  const auto** entries = rd_kafka_ConfigResource_configs(described, &count);
  for (const auto* entry : std::span(entries, count)) {
    const char* const value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr) found[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return found;
}

void LogTopic::check_settings() {
  const Patience patience = within(timeout_);
  Properties found = settings(patience);
  const auto demand = [&](bool holds, const std::string& name, std::string_view wanted) {
    if (holds) return;
    refuse(fmt::format("has {}={}, which could lose or refuse frames; set it to {}", name,
                       found[name], wanted));
  };
  const auto number = [&](const std::string& name) { return std::atoll(found[name].c_str()); };
  for (const auto& [name, value] : required_settings()) demand(found[name] == value, name, value);
  demand(number("max.message.bytes") >= kMessageBytes, "max.message.bytes",
         std::to_string(kMessageBytes));
  // A txid is a time in 1970. Kafka 3.6 renamed the setting.
  for (const std::string name :
       {"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"}) {
    demand(!found.contains(name) || number(name) == INT64_MAX, name, std::to_string(INT64_MAX));
  }

  const auto answer = describe(patience);
  bool replicated = number("min.insync.replicas") >= 2;
  for (const auto& topic : elements(answer->topics, answer->topic_cnt)) {
    for (const auto& partition : elements(topic.partitions, topic.partition_cnt)) {
      replicated &= partition.replica_cnt >= kReplicas;
    }
  }
  demand(replicated || number("flush.messages") == 1, "flush.messages",
         "1, or give the topic three replicas and min.insync.replicas=2");
}

void LogTopic::delete_before(const Partition& partition, std::int64_t offset,
                             const Patience& patience) {
  const auto action = fmt::format("trim Kafka topic '{}'", name_);
  const Owner<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> change(
      rd_kafka_DeleteRecords_new(to_list({{partition, offset}}).get()));
  const auto reply = client_.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = change.get();
    rd_kafka_DeleteRecords(client_.get(), &request, 1, options, replies);
  });
  const auto* results = rd_kafka_DeleteRecords_result_offsets(reply.get());
  for (const auto& result : elements(results->elems, results->cnt)) {
    if (result.err != RD_KAFKA_RESP_ERR_NO_ERROR) client_.fail(result.err, action);
  }
}

}  // namespace tine::detail::kafka
