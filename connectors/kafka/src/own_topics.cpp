#include "own_topics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tine::detail::kafka {
namespace {

constexpr int kSafeReplicas = 3;
/// Kafka's default, which is room for a frame or for one of the producer's batches.
constexpr std::int64_t kLogMessageBytes = 1'048'588;
const std::string kInSync = "min.insync.replicas";
const std::string kUnclean = "unclean.leader.election.enable";
const std::string kFlush = "flush.messages";

const Properties& fixed_log_settings() {
  static const Properties settings = {{"cleanup.policy", "delete"},
                                      {"retention.ms", "-1"},
                                      {"retention.bytes", "-1"},
                                      {kUnclean, "false"},
                                      {"message.timestamp.type", "CreateTime"}};
  return settings;
}

bool refuses_settings(const Answer& answer) {
  return answer.code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION ||
         answer.code == RD_KAFKA_RESP_ERR_INVALID_CONFIG;
}

/// Metadata leaves out a broker that is down. Its replicas show it, and KRaft gives it new ones.
int safe_replicas(Client& client, const std::string& name, const Patience& patience) {
  const int known = static_cast<int>(client.whole_layout(patience).known_brokers.size());
  int replicas = kSafeReplicas;
  for (; replicas > std::max(known, 1); --replicas) {
    const Answer answer =
        try_to_create(client, {.name = name, .replicas = replicas}, Intent::only_ask, patience);
    if (answer.code == RD_KAFKA_RESP_ERR_NO_ERROR || refuses_settings(answer)) break;
  }
  return replicas;
}

}  // namespace

NewTopic wanted_cursor_topic(Client& client, const std::string& name, const Layout& outputs,
                             const Patience& patience) {
  NewTopic topic{.name = name, .settings = {{"cleanup.policy", "compact"}, {kUnclean, "false"}}};
  std::optional<int> in_sync;
  for (const auto& [output, partitions] : outputs.topics) {
    topic.replicas = std::max(topic.replicas, outputs.replicas(output));
    if (const auto own = topic_setting(client, output, kInSync, patience))
      in_sync = std::max(in_sync.value_or(1), std::atoi(own->c_str()));
  }
  if (outputs.topics.empty()) topic.replicas = safe_replicas(client, name, patience);
  topic.settings[kInSync] = std::to_string(
      std::min(in_sync.value_or(topic.replicas >= kSafeReplicas ? 2 : 1), topic.replicas));
  return topic;
}

NewTopic wanted_log_topic(Client& client, const std::string& name, int slots,
                          const Patience& patience) {
  NewTopic topic{name, slots, safe_replicas(client, name, patience), fixed_log_settings()};
  topic.settings["max.message.bytes"] = std::to_string(kLogMessageBytes);
  topic.settings[kInSync] = topic.replicas == kSafeReplicas ? "2" : "1";
  if (topic.replicas < kSafeReplicas) topic.settings[kFlush] = "1";
  return topic;
}

std::optional<std::string> objection_to_log(const Properties& settings, int replicas) {
  std::optional<std::string> objection;
  const auto demand = [&](const std::string& name, std::string_view wanted, const auto& holds) {
    if (objection || !settings.contains(name) || holds(settings.at(name))) return;
    objection = fmt::format("has {}={}, which could lose or refuse frames; set it to {}", name,
                            settings.at(name), wanted);
  };
  const auto at_least = [](std::int64_t least) {
    return [least](const std::string& value) { return std::atoll(value.c_str()) >= least; };
  };
  for (const auto& [name, wanted] : fixed_log_settings())
    demand(name, wanted, std::bind_front(std::equal_to(), wanted));
  demand("max.message.bytes", std::to_string(kLogMessageBytes), at_least(kLogMessageBytes));
  // A txid is a time in 1970. Kafka 3.6 renamed the setting. Some services stop short of INT64_MAX.
  constexpr std::int64_t kTwoCenturiesMs = 6'311'390'400'000;
  for (const char* name :
       {"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"})
    demand(name, std::to_string(INT64_MAX), at_least(kTwoCenturiesMs));

  const bool is_replicated = replicas >= kSafeReplicas &&
                             (!settings.contains(kInSync) || at_least(2)(settings.at(kInSync)));
  demand(kFlush, "1, or give the topic three replicas and min.insync.replicas=2",
         [&](const std::string& value) { return is_replicated || value == "1"; });
  return objection;
}

void create_own_topic(Client& client, const NewTopic& topic, Intent intent,
                      const Patience& patience) {
  // Each choice of settings to leave out, the mildest first.
  const std::vector<std::vector<std::string>> omissions{
      {},        {kUnclean},          {kFlush},          {kUnclean, kFlush},
      {kInSync}, {kUnclean, kInSync}, {kFlush, kInSync}, {kUnclean, kFlush, kInSync}};
  Answer answer;
  for (const auto& omitted : omissions) {
    NewTopic asked = topic;
    if (!std::ranges::all_of(omitted, [&](const auto& name) { return asked.settings.erase(name); }))
      continue;
    answer = try_to_create(client, asked, intent, patience);
    if (!refuses_settings(answer)) break;
  }
  if (answer.code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::string action = fmt::format("create Kafka topic '{}'", topic.name);
  if (!refuses_settings(answer) && answer.code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
      answer.code != RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED) {
    client.fail(answer.code, action, answer.explanation);
  }
  throw Error(fmt::format(
      "cannot {} at {}, for the broker says \"{}\". Allow that, or have an administrator create "
      "it; the job's `check` prints the commands for both",
      action, client.brokers(), answer.explanation));
}

}  // namespace tine::detail::kafka
