#include "tuple_bytes.hpp"

#include <algorithm>
#include <boost/mp11/algorithm.hpp>

#include "tine/detail/json_read.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::storm {
namespace {

// In these, `depth` counts the lists and objects of a tuple's field that hold the value.
void put_value(const Value& value, std::size_t depth, std::string& out) {
  if (depth > detail::kMaxJsonDepth) refuse_depth();
  out += static_cast<char>(value.variant().index());
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::same_as<T, Values>) {
          detail::put_varint(out, held.size());
          for (const Value& item : held) put_value(item, depth + 1, out);
        } else if constexpr (std::same_as<T, Value::Map>) {
          detail::put_varint(out, held.size());
          for (const auto& [name, member] : held) {
            detail::put_sized(out, name);
            put_value(member, depth + 1, out);
          }
        } else if constexpr (!std::is_null_pointer_v<T>) {
          detail::encode_value(held, out);
        }
      },
      value.variant());
}

Values read_list(detail::ByteReader& in, std::size_t depth);

Value read_value(detail::ByteReader& in, std::size_t depth) {
  constexpr std::size_t kKinds = std::variant_size_v<Value::Variant>;
  const std::size_t kind = in.byte();
  if (kind >= kKinds) detail::throw_damaged("a tuple has a value of no known kind");
  if (depth > detail::kMaxJsonDepth) refuse_depth();
  return boost::mp11::mp_with_index<kKinds>(kind, [&](auto index) -> Value {
    using T = std::variant_alternative_t<index, Value::Variant>;
    if constexpr (std::same_as<T, Values>) {
      return read_list(in, depth + 1);
    } else if constexpr (std::same_as<T, Value::Map>) {
      Value::Map map;
      for (std::uint64_t left = in.varint(); left > 0; --left) {
        const std::string_view name = in.sized();
        map.emplace(name, read_value(in, depth + 1));
      }
      return map;
    } else if constexpr (std::is_null_pointer_v<T>) {
      return {};
    } else {
      return detail::read_value<T>(in);
    }
  });
}

Values read_list(detail::ByteReader& in, std::size_t depth) {
  constexpr std::uint64_t kMostReserved = 64;
  std::uint64_t left = in.varint();
  Values values;
  for (values.reserve(std::min(left, kMostReserved)); left > 0; --left) {
    values.push_back(read_value(in, depth));
  }
  return values;
}

}  // namespace

void put_values(const Values& values, std::string& out) {
  detail::put_varint(out, values.size());
  for (const Value& value : values) put_value(value, 0, out);
}

Values read_values(detail::ByteReader& in) { return read_list(in, 0); }

void put_key(const Value& value, bool last, std::string& out) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
          detail::encode_key(held, out, last);
        } else {
          detail::put_key_text(out, value.json(), last);
        }
      },
      value.variant());
}

}  // namespace tine::storm
