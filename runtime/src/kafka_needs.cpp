#include "kafka_needs.hpp"

#include <fmt/core.h>

#include "addresses.hpp"
#include "shell.hpp"
#include "tine/detail/kafka_setup.hpp"
#include "tine/detail/lone_sinks.hpp"

namespace tine::detail {
namespace {

void print_commands(std::string_view heading, const std::vector<KafkaSetup::Command>& commands) {
  fmt::print("{}\n", heading);
  for (const KafkaSetup::Command& command : commands) fmt::print("  {}\n", shell_command(command));
}

}  // namespace

std::optional<std::string> print_kafka_needs(const Flags& flags, const std::string& job,
                                             const JobIdentity& identity) {
  const auto is_kafka = [](const std::string& address) { return address.starts_with("kafka://"); };
  KafkaSetup setup(job, identity.uuid, identity.slots);
  for (const auto& [name, address] : flags.sources) {
    if (!is_kafka(address)) continue;
    setup.add_source(address, kafka_settings(flags, name),
                     flags.engine.starts.of(name).value_or(Start()));
  }
  for (const auto& [name, address] : flags.sinks) {
    if (is_kafka(address)) setup.add_sink(name, address, kafka_settings(flags, name));
  }
  if (is_kafka(flags.dead_letters))
    setup.add_sink(kDeadLetterSink, flags.dead_letters, kafka_settings(flags, kDeadLetters));
  if (flags.cluster) setup.add_log(flags.cluster->log, kafka_settings(flags, kDeltaLog));
  if (setup.acls.empty()) return std::nullopt;

  print_commands("If Kafka has ACLs, the job needs these, with its principal for User:NAME:",
                 setup.acls);
  if (!setup.topics.empty()) {
    print_commands("It needs these too, if it is to create its own topics:", setup.acls_to_create);
    print_commands(
        identity.is_fixed
            ? "Or create those beforehand:"
            : fmt::format("Or create those beforehand, and give the job --uuid {}:", identity.uuid),
        setup.topics);
  }
  std::fflush(stdout);
  return setup.obstacle;
}

}  // namespace tine::detail
