#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tine::detail {

struct SchemaText {
  enum class Type { avro, json, protobuf };

  Type type = Type::avro;
  std::string text;
  /// The full name of its record or message, or for an import the name that it is imported by.
  std::string name;
  /// The schemas that it refers to.
  std::vector<SchemaText> imports;
};

/// Safe on any thread. Each call throws Retry while the registry is away or refuses the login.
class SchemaRegistry {
 public:
  virtual ~SchemaRegistry() = default;

  /// Throws Error if there is no schema of that id.
  virtual std::shared_ptr<const SchemaText> find(std::uint32_t id) = 0;
  virtual std::vector<std::string> subjects() = 0;
  // These two throw Misconfigured if the subject does not take the schema.
  /// Returns its id.
  virtual std::uint32_t add(const std::string& subject, const SchemaText& schema) = 0;
  /// Changes nothing.
  virtual void check(const std::string& subject, const SchemaText& schema) = 0;
};

/// What a sink's format is told before the job starts.
struct SinkBinding {
  /// Null if none is given.
  std::shared_ptr<SchemaRegistry> registry;
  /// False for a sink of lines or rows.
  bool takes_bytes = true;
  /// Empty if each record chooses one, of those that `takes_topic`.
  std::string topic;
  std::function<bool(const std::string&)> takes_topic;
  /// For `JOB check`, which changes nothing.
  bool only_checks = false;
  /// Whether a later record of a key replaces an earlier one, and a tombstone deletes it.
  bool takes_deletes = true;
};

}  // namespace tine::detail
