#pragma once

#include <simdjson.h>

#include "tine/detail/json_read.hpp"

namespace tine::detail {

struct JsonNode {
  simdjson::dom::element element;
  const JsonNode* parent = nullptr;
  /// Its key in an object, or else its index in an array.
  std::string_view key;
  std::size_t index = 0;
  /// The member that it is read into, if its parent is read into a struct.
  const JsonField* field = nullptr;
};

/// Throws an Error that names the node's path.
[[noreturn]] void mismatch(const JsonNode& node, std::string_view expected);

}  // namespace tine::detail
