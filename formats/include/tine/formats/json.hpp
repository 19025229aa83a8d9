#pragma once

#include <string>

#include "tine/detail/json_read.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/registration.hpp"
#include "tine/detail/shape.hpp"
#include "tine/record.hpp"
#include "tine/sink.hpp"

namespace tine {
namespace detail {

struct JsonSinkFormat {
  template <class T>
  static void encode(const T& value, std::string& out) {
    write_json(value, out);
  }

  /// Calls `add` with each SinkField of T.
  template <class T>
  static void list_fields(auto add) {
    if constexpr (Described<T> && !HasCodec<T>) {
      for_each_member<T>([&]<class Member>(Member) {
        list_field<MemberType<T, Member>>(kFieldName<Member>, add);
      });
    }
  }

  template <class T>
  static void list_field(std::string_view name, auto add) {
    if constexpr (std::same_as<T, Bytes>) {
      add(SinkField{name, true});
    } else if constexpr (Span<T>) {
      add(SinkField{name, false, 1e6 * T::period::num / T::period::den});
    } else if constexpr (Optional<T> || Collection<T>) {
      list_field<typename T::value_type>(name, add);
    }
  }
};

template <class T>
class JsonFormat : public JsonSinkFormat {
 public:
  using Value = T;
  T decode(const RawRecord& record) { return parser_.parse<T>(*record.value); }
  static void encode(const T& value, std::string& out) { write_json(value, out); }

 private:
  JsonParser parser_;
};

SchemaText json_schema_of(const Shape& shape, const std::string& name);

template <class T>
class RegisteredJsonEncoder {
 public:
  explicit RegisteredJsonEncoder(const Registered& how)
      : registration_(json_schema_of(*shape_of<T>(), how.name), how.subject) {}

  void connect(const SinkBinding& binding) const { registration_.connect(binding); }
  void encode(const T& value, std::string& out, std::string_view topic = {}) {
    registration_.write_frame(topic, out);
    write_json(value, out);
  }

 private:
  Registration registration_;
};

struct RegisteredJsonFormat {
  template <class T>
  RegisteredJsonEncoder<T> for_values() const {
    return RegisteredJsonEncoder<T>(how);
  }

  Registered how;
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

/// For a Kafka sink. It registers a JSON Schema that is made from the values' type.
inline detail::RegisteredJsonFormat json(const Registered& how) { return {how}; }

}  // namespace tine
