#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tine/detail/kafka.hpp"

namespace tine::detail {

/// What an administrator must set up in Kafka for a job, as commands for Kafka's own tools. Adding
/// an address asks its brokers, and changes nothing there.
class KafkaSetup {
 public:
  using Command = std::vector<std::string>;

  KafkaSetup(std::string job, std::string uuid, std::uint32_t slots);

  void add_source(std::string_view address, const KafkaSettings& settings, const Start& start);
  void add_sink(const std::string& name, std::string_view address, const KafkaSettings& settings);
  void add_log(std::string_view address, const KafkaSettings& settings);

  /// What the job needs in any case.
  std::vector<Command> acls;
  /// Those of its own topics that do not exist yet.
  std::vector<Command> topics;
  /// What it needs to create those itself.
  std::vector<Command> acls_to_create;
  /// Why it could not, if so.
  std::optional<std::string> obstacle;

 private:
  std::string job_;
  std::string uuid_;
  std::uint32_t slots_;
};

}  // namespace tine::detail
