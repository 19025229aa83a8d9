#include "group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

constexpr int kLongestStretch = 32;

Properties group_properties(const Properties& own, const std::string& name) {
  // The client's end waits for a commit that is under way, for as long as these timeouts allow.
  return overlaid(own, {{"group.id", name},
                        {"enable.auto.commit", "false"},
                        {"session.timeout.ms", "1000"},
                        {"socket.timeout.ms", "3000"}});
}

Offsets checked_offsets(const Client& client, const rd_kafka_topic_partition_list_t& list,
                        std::string_view action) {
  Offsets offsets;
  for (const auto& found : elements(list.elems, list.cnt)) {
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) client.fail(found.err, action);
    if (found.offset >= 0) offsets[{found.topic, found.partition}] = found.offset;
  }
  return offsets;
}

}  // namespace

Group::Group(std::string brokers, const Properties& properties, std::string name)
    : name_(std::move(name)),
      client_(RD_KAFKA_CONSUMER, std::move(brokers), group_properties(properties, name_)) {}

Offsets Group::offsets(const Offsets& partitions, const Patience& patience) {
  const auto action = fmt::format("read the offsets of consumer group '{}'", name_);
  for (int stretch = 4;; stretch = std::min(stretch * 2, kLongestStretch)) {
    const auto list = to_list(partitions);
    const auto code =
        rd_kafka_committed(client_.get(), list.get(), client_.next_wait(patience) * stretch);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return checked_offsets(client_, *list, action);
    if (code != RD_KAFKA_RESP_ERR__TIMED_OUT) client_.fail(code, action);
  }
}

void Group::set_offsets(const Offsets& offsets, const Patience& patience) {
  const auto action = fmt::format("set the offsets of consumer group '{}'", name_);
  const Queue replies(rd_kafka_queue_new(client_.get()));
  const auto refusal =
      rd_kafka_commit_queue(client_.get(), to_list(offsets).get(), replies.get(), nullptr, nullptr);
  if (refusal != RD_KAFKA_RESP_ERR_NO_ERROR) client_.fail(refusal, action);
  Event reply;
  while (!reply) reply.reset(rd_kafka_queue_poll(replies.get(), client_.next_wait(patience)));
  if (const auto code = rd_kafka_event_error(reply.get())) client_.fail(code, action);
  checked_offsets(client_, *rd_kafka_event_topic_partition_list(reply.get()), action);
}

}  // namespace tine::detail::kafka
