#pragma once

#include <string>

#include "tine/detail/json_read.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/record.hpp"

namespace tine {
namespace detail {

struct JsonSinkFormat {
  template <class T>
  static void encode(const T& value, std::string& out) {
    write_json(value, out);
  }
};

template <class T>
class JsonFormat {
 public:
  using Value = T;
  T decode(const RawRecord& record) { return parser_.parse<T>(*record.value); }
  static void encode(const T& value, std::string& out) { write_json(value, out); }

 private:
  JsonParser parser_;
};

}  // namespace detail

/// For a source: one JSON value a record. Unknown fields are ignored, and optional ones may be
/// missing.
template <class T>
detail::JsonFormat<T> json() {
  return {};
}

/// For a sink: each value as JSON on one line.
constexpr detail::JsonSinkFormat json() { return {}; }

}  // namespace tine
