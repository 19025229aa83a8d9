#pragma once

#include <map>

#include "tine/detail/schema_registry.hpp"
#include "tine/registered.hpp"

namespace tine::detail {

/// Registers a sink's schema, and frames its records. Each thread has a copy.
class Registration {
 public:
  Registration(SchemaText schema, Subject subject);

  /// Throws Error if the sink cannot have the schema. It holds for every copy.
  void connect(const SinkBinding& binding) const;
  /// Appends a zero byte and the schema's id. `topic` is empty unless the record has chosen one.
  void write_frame(std::string_view topic, std::string& out);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  /// By topic.
  std::map<std::string, std::string, std::less<>> frames_;
};

inline constexpr std::size_t kFrameBytes = 5;

/// The id in a record's frame, if it has one.
std::optional<std::uint32_t> framed_id(std::string_view bytes);
void put_frame(std::uint32_t id, std::string& out);

}  // namespace tine::detail
