#pragma once

#include <simdjson.h>

#include <string_view>

#include "tine/detail/json_read.hpp"
#include "tine/detail/out_of_memory.hpp"

namespace tine::detail {

/// From simdjson 3.7 on, an integer past 64 bits has a code of its own.
template <class Code>
bool is_number_error(Code code) {
  if constexpr (requires { Code::BIGINT_ERROR; }) {
    if (code == Code::BIGINT_ERROR) return true;
  }
  return code == simdjson::NUMBER_ERROR;
}

/// Parses JSON up to a limit of nesting. Unlike Boost.JSON, it reads each double exactly as it
/// was written.
class JsonDocument {
 public:
  explicit JsonDocument(std::size_t max_depth = kMaxJsonDepth) {
    // simdjson counts the document itself as a level.
    if (parser_.allocate(1024, max_depth + 1) != simdjson::SUCCESS) out_of_memory();
  }

  /// The result is valid until the next call. Text that is not copied must have simdjson's padding.
  simdjson::simdjson_result<simdjson::dom::element> parse(std::string_view text, bool copy = true) {
    auto result = parser_.parse(text.empty() ? "" : text.data(), text.size(), copy);
    // That is no fault of the text.
    if (result.error() == simdjson::MEMALLOC) out_of_memory();
    return result;
  }

 private:
  simdjson::dom::parser parser_;
};

}  // namespace tine::detail
