#include <fmt/core.h>

#include <algorithm>

#include "address.hpp"
#include "cursor.hpp"
#include "own_topics.hpp"
#include "tine/detail/kafka_setup.hpp"
#include "topic_pattern.hpp"

namespace tine::detail {
namespace kafka {
namespace {

using Command = KafkaSetup::Command;

/// Brokers that are away are reported by the rest of the check.
constexpr std::chrono::seconds kSetupPatience{3};

struct Resource {
  std::string flag;
  std::string name;
  bool is_prefix = false;
};

void add_acl(std::vector<Command>& all, const std::string& brokers, const Resource& resource,
             std::initializer_list<const char*> operations) {
  Command command{"kafka-acls.sh", "--bootstrap-server", brokers,
                  "--add",         "--allow-principal",  "User:NAME"};
  for (const char* operation : operations)
    command.insert(command.end(), {"--operation", operation});
  command.insert(command.end(), {resource.flag, resource.name});
  if (resource.is_prefix) command.insert(command.end(), {"--resource-pattern-type", "prefixed"});
  if (std::ranges::count(all, command) == 0) all.push_back(std::move(command));
}

/// Kafka's ACLs know no patterns, so one stands for all topics that begin as its matches must.
std::vector<Resource> topic_resources(const Address& address) {
  std::vector<Resource> all;
  all.reserve(address.topics.size());
  for (const std::string& topic : address.topics) all.push_back({"--topic", topic});
  if (address.pattern.empty()) return all;
  const std::string prefix = common_prefix(address.pattern);
  return {prefix.empty() ? Resource{"--topic", "*"} : Resource{"--topic", prefix, true}};
}

Command creation(const std::string& brokers, const NewTopic& topic) {
  Command command{"kafka-topics.sh",
                  "--bootstrap-server",
                  brokers,
                  "--create",
                  "--topic",
                  topic.name,
                  "--partitions",
                  std::to_string(topic.partitions),
                  "--replication-factor",
                  std::to_string(topic.replicas)};
  for (const auto& [name, value] : topic.settings)
    command.insert(command.end(), {"--config", fmt::format("{}={}", name, value)});
  return command;
}

/// Calls `ask(client, the topics that it may see, patience)`, unless the brokers are away.
template <class Ask>
void ask_brokers(const std::string& brokers, const KafkaSettings& settings, Ask ask) {
  Client client(RD_KAFKA_PRODUCER, brokers, read_properties(settings.properties_file));
  try {
    const Layout visible = client.whole_layout(within(kSetupPatience));
    ask(client, visible, within(settings.connect_timeout));
  } catch (const Retry&) {
    return;
  }
}

void add_own_topic(KafkaSetup& setup, Client& client, const NewTopic& topic,
                   const Patience& patience) {
  setup.topics.push_back(creation(client.brokers(), topic));
  try {
    if (!setup.obstacle) create_own_topic(client, topic, Intent::only_ask, patience);
  } catch (const Error& refusal) {
    setup.obstacle = refusal.what();
  }
}

}  // namespace
}  // namespace kafka

KafkaSetup::KafkaSetup(std::string job, std::string uuid, std::uint32_t slots)
    : job_(std::move(job)), uuid_(std::move(uuid)), slots_(slots) {}

void KafkaSetup::add_source(std::string_view address, const KafkaSettings& settings,
                            const Start& start) {
  using namespace kafka;
  const Address parsed = parse_address(address);
  for (const Resource& topics : topic_resources(parsed))
    add_acl(acls, parsed.brokers, topics, {"Read", "DescribeConfigs"});
  const std::string group = mirror_group(job_, read_properties(settings.properties_file));
  add_acl(acls, parsed.brokers, {"--group", group}, {"Read"});
  if (start.kind == Start::Kind::group)
    add_acl(acls, parsed.brokers, {"--group", start.group}, {"Describe"});
}

void KafkaSetup::add_sink(const std::string& name, std::string_view address,
                          const KafkaSettings& settings) {
  using namespace kafka;
  const Address parsed = parse_address(address);
  const std::string prefix = cursor_topic_prefix(job_);
  for (const Resource& outputs : topic_resources(parsed))
    add_acl(acls, parsed.brokers, outputs, {"Write", "DescribeConfigs"});
  add_acl(acls, parsed.brokers, {"--topic", prefix, true}, {"Read", "Write", "DescribeConfigs"});
  add_acl(acls, parsed.brokers, {"--transactional-id", prefix, true}, {"Write"});
  add_acl(acls_to_create, parsed.brokers, {"--topic", prefix, true}, {"Create"});

  ask_brokers(
      parsed.brokers, settings, [&](Client& client, const Layout& all, const Patience& patience) {
        Layout outputs = parsed.pattern.empty() ? all : TopicPattern(parsed.pattern).select(all);
        std::erase_if(outputs.topics, [&](const auto& topic) {
          return parsed.pattern.empty() && topic.first != parsed.topics.front();
        });
        for (std::uint32_t slot = 0; slot < slots_; ++slot) {
          const std::string own =
              cursor_topic({.job = job_, .name = name, .job_uuid = uuid_, .slot = slot});
          if (all.topics.contains(own)) continue;
          add_own_topic(*this, client, wanted_cursor_topic(client, own, outputs, patience),
                        patience);
        }
      });
}

void KafkaSetup::add_log(std::string_view address, const KafkaSettings& settings) {
  using namespace kafka;
  const std::string brokers = log_brokers(address);
  const std::string prefix = log_topic_prefix(job_);
  add_acl(acls, brokers, {"--topic", prefix, true}, {"Read", "Write", "Delete", "DescribeConfigs"});
  add_acl(acls_to_create, brokers, {"--topic", prefix, true}, {"Create", "Alter"});

  ask_brokers(brokers, settings, [&](Client& client, const Layout& all, const Patience& patience) {
    const std::string own = prefix + topic_safe(uuid_);
    const int slots = static_cast<int>(slots_);
    if (!all.topics.contains(own)) {
      add_own_topic(*this, client, wanted_log_topic(client, own, slots, patience), patience);
    } else if (all.partitions(own) < slots) {
      topics.push_back({"kafka-topics.sh", "--bootstrap-server", brokers, "--alter", "--topic", own,
                        "--partitions", std::to_string(slots)});
    }
  });
}

}  // namespace tine::detail
