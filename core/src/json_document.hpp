#pragma once

#include <simdjson.h>

#include <string_view>

#include "tine/detail/json_read.hpp"

namespace tine::detail {

/// For JSON of no fixed type. Unlike Boost.JSON, it reads each double exactly as it was written.
class JsonDocument {
 public:
  /// The result is valid until the next call.
  simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view text) {
    // simdjson counts the document itself as a level.
    if (parser_.allocate(text.size() + 1, kMaxJsonDepth + 1) != simdjson::SUCCESS) {
      throw std::bad_alloc();
    }
    return parser_.parse(text.empty() ? "" : text.data(), text.size());
  }

 private:
  simdjson::dom::parser parser_;
};

}  // namespace tine::detail
