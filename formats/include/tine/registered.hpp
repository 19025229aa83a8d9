#pragma once

#include <string>

namespace tine {

/// What a schema is registered under: TOPIC-value, the record's full name, or TOPIC-NAME.
enum class Subject { topic, record, topic_record };

/// Has a sink register its schema at `--schema-registry`, and frame each record with the id.
struct Registered {
  Subject subject = Subject::topic;
  /// For Avro and JSON: the record's full name, such as "com.shop.Order". Empty for the struct's.
  std::string name;
};

}  // namespace tine
