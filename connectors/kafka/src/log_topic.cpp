#include "log_topic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "own_topics.hpp"

namespace tine::detail::kafka {
namespace {

/// One broker may hear of a new topic or partition this much later than another.
constexpr auto kPropagation = std::chrono::seconds(1);
constexpr int kLogPauseMs = 10;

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

void LogTopic::provide(int slots) {
  const Patience patience = within(timeout_);
  if (client_.partition_count(name_, patience) == 0) {
    create_own_topic(client_, wanted_log_topic(client_, name_, slots, patience), Intent::create,
                     patience);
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
  const auto* result = *rd_kafka_CreatePartitions_result_topics(reply.get(), &count);
  const auto code = rd_kafka_topic_result_error(result);
  // The second says that it has that many already.
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_INVALID_PARTITIONS) {
    const char* const explanation = rd_kafka_topic_result_error_string(result);
    client_.fail(code, action, explanation != nullptr ? explanation : "");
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

void LogTopic::check_settings() {
  const Patience patience = within(timeout_);
  const Layout layout = client_.layout(name_, patience);
  if (layout.topics.empty()) throw Retry(fmt::format("Kafka does not know '{}' just now", name_));
  const auto settings = topic_settings(client_, name_, patience);
  if (!settings) refuse(fmt::format("does not show its settings{}", kGrantAdvice));
  if (const auto objection = objection_to_log(*settings, layout.replicas(name_)))
    refuse(*objection);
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
