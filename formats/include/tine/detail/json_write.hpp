#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "tine/detail/json_shapes.hpp"
#include "tine/formats/text.hpp"

// Every function here appends to `out`. After a throw, `out` may end in part of a value.
namespace tine::detail {

/// Throws Error if `text` is not UTF-8.
void write_json_string(std::string_view text, std::string& out);
/// A string if `bytes` is UTF-8, or else {"base64":"..."}.
void write_json_string_or_base64(std::string_view bytes, std::string& out);
/// A string, with its quotes.
void write_json_base64(std::string_view bytes, std::string& out);
/// The shortest text that reads back the same. JSON has no number for what is not finite, so that
/// becomes the string "NaN", "Infinity" or "-Infinity".
void write_json_double(double number, std::string& out);
void write_json_float(float number, std::string& out);
void write_json_signed(std::int64_t number, std::string& out);
void write_json_unsigned(std::uint64_t number, std::string& out);

/// ISO 8601, which no reader can take for another unit.
void write_json_time(Time time, std::string& out);
void write_json_timestamp(Timestamp time, std::string& out);
void write_json_date(Date date, std::string& out);

/// What becomes of a string that is not UTF-8.
enum class NotUtf8 { refuse, base64 };

/// Ends a list in which a comma follows each item.
inline void close_json(char bracket, std::string& out) {
  if (out.back() == ',') {
    out.back() = bracket;
  } else {
    out += bracket;
  }
}

/// `"name":`, made at compile time. The name of a member needs no escapes.
template <class Member>
inline constexpr auto kJsonLabel = [] {
  constexpr std::string_view kName = Member::name;
  std::array<char, kName.size() + 3> label{'"'};
  kName.copy(label.data() + 1, kName.size());
  label[kName.size() + 1] = '"';
  label[kName.size() + 2] = ':';
  return label;
}();

/// With `kTimeAsText`, that holds for `value` and its elements, but not for their members.
template <NotUtf8 kPolicy = NotUtf8::refuse, bool kTimeAsText = false, class T>
void write_json(const T& value, std::string& out);

template <NotUtf8 kPolicy, bool kTimeAsText, class T>
void write_json_array(const T& items, std::string& out) {
  out += '[';
  for (const typename T::value_type& item : items) {
    write_json<kPolicy, kTimeAsText>(item, out);
    out += ',';
  }
  close_json(']', out);
}

template <NotUtf8 kPolicy, bool kTimeAsText, class T>
void write_json_object(const T& map, std::string& out) {
  constexpr bool kTextKeys = Text<typename T::key_type>;
  if constexpr (kTextKeys && kPolicy == NotUtf8::base64) {
    for (const auto& entry : map) {
      if (!is_utf8(entry.first)) return write_json_array<kPolicy, kTimeAsText>(map, out);
    }
  }
  out += '{';
  for (const auto& [key, value] : map) {
    if constexpr (!kTextKeys) out += '"';
    write_json(key, out);
    out += kTextKeys ? ":" : "\":";
    write_json<kPolicy, kTimeAsText>(value, out);
    out += ',';
  }
  close_json('}', out);
}

template <NotUtf8 kPolicy, bool kTimeAsText, class T>
void write_json(const T& value, std::string& out) {
  if constexpr (HasCodec<T>) {
    write_json_base64(CodecScalar<T>::to(value), out);
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::signed_integral<T>) {
    write_json_signed(value, out);
  } else if constexpr (std::unsigned_integral<T>) {
    write_json_unsigned(value, out);
  } else if constexpr (std::same_as<T, float>) {
    write_json_float(value, out);
  } else if constexpr (std::same_as<T, double>) {
    write_json_double(value, out);
  } else if constexpr (Text<T> && kPolicy == NotUtf8::refuse) {
    write_json_string(value, out);
  } else if constexpr (Text<T>) {
    write_json_string_or_base64(value, out);
  } else if constexpr (std::is_enum_v<T>) {
    if constexpr (NamedEnum<T>) {
      for (std::size_t i = 0; i < Enumerators<T>::values.size(); ++i) {
        if (Enumerators<T>::values[i] == value) {
          return write_json_string(Enumerators<T>::names[i], out);
        }
      }
    }
    write_json(static_cast<std::underlying_type_t<T>>(value), out);
  } else if constexpr (std::same_as<T, Time> && kTimeAsText) {
    write_json_time(value, out);
  } else if constexpr (std::same_as<T, Timestamp>) {
    write_json_timestamp(value, out);
  } else if constexpr (std::same_as<T, Date>) {
    write_json_date(value, out);
  } else if constexpr (std::same_as<T, Decimal>) {
    // Most readers would take a number as a double.
    write_json_string(value.to_string(), out);
  } else if constexpr (std::same_as<T, Bytes>) {
    write_json_base64(value.data, out);
  } else if constexpr (Variant<T>) {
    std::visit([&](const auto& held) { write_json<kPolicy>(held, out); }, value);
  } else if constexpr (Span<T>) {
    write_json(value.count(), out);
  } else if constexpr (IsScalar<T> && !std::floating_point<T>) {
    write_json<kPolicy>(Scalar<T>::to(value), out);
  } else if constexpr (std::same_as<T, std::monostate>) {
    out += "null";
  } else if constexpr (Optional<T>) {
    if (value) return write_json<kPolicy, kTimeAsText>(*value, out);
    out += "null";
  } else if constexpr (Tuple<T>) {
    out += '[';
    std::apply([&](const auto&... item) { ((write_json<kPolicy>(item, out), out += ','), ...); },
               value);
    close_json(']', out);
  } else if constexpr (Described<T>) {
    out += '{';
    for_each_member<T>([&]<class Member>(Member) {
      if constexpr (tine::field<Member::pointer>.name.empty()) {
        out.append(kJsonLabel<Member>.data(), kJsonLabel<Member>.size());
      } else {
        write_json_string(kFieldName<Member>, out);
        out += ':';
      }
      write_json<kPolicy, unit_of<T, Member>().has_value()>(value.*Member::pointer, out);
      out += ',';
    });
    close_json('}', out);
  } else if constexpr (JsonObjectMap<T>) {
    write_json_object<kPolicy, kTimeAsText>(value, out);
  } else if constexpr (Mapping<T> || Collection<T>) {
    write_json_array<kPolicy, kTimeAsText>(value, out);
  } else {
    static_assert(kNever<T>,
                  "tine: this type has no JSON form; describe it with BOOST_DESCRIBE_STRUCT, or "
                  "give it a tine::Codec");
  }
}

/// Whether write_json takes T, asked without a compile error.
template <class T>
inline constexpr bool kHasJson = !has_leaf<T, kIsUnknown>();

/// For dumps and queries, which must show whatever is stored.
template <class T>
void dump_json(const T& value, std::string& out) {
  write_json<NotUtf8::base64>(value, out);
}

}  // namespace tine::detail
