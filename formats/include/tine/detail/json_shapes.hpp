#pragma once

#include <array>
#include <boost/describe/enumerators.hpp>

#include "tine/detail/value_codec.hpp"
#include "tine/field.hpp"

// What the readers and the writer of JSON and CSV agree on, beyond the kinds of scalar.hpp.
// A scalar that they do not name is spelled as its primitive, and a duration as a count of its
// unit.
namespace tine::detail {

/// For a change event of Debezium's that is read as a plain record.
std::string mirror_advice();

template <class T>
concept NamedEnum = std::is_enum_v<T> && boost::describe::has_describe_enumerators<T>::value;

/// A map that is a JSON object. Any other map is an array of [key, value] pairs.
template <class T>
concept JsonObjectMap =
    Mapping<T> && (Text<typename T::key_type> || (std::integral<typename T::key_type> &&
                                                  !std::same_as<typename T::key_type, bool>));

template <class Member>
inline constexpr std::string_view kFieldName =
    tine::field<Member::pointer>.name.empty() ? Member::name : tine::field<Member::pointer>.name;

/// Whether T is a Time or a Timestamp, or an optional, a collection or a map of them.
template <class T>
constexpr bool holds_times() {
  if constexpr (Mapping<T>) {
    return holds_times<typename T::mapped_type>();
  } else if constexpr (Optional<T> || Collection<T>) {
    return holds_times<typename T::value_type>();
  } else {
    return std::same_as<T, Time> || std::same_as<T, Timestamp>;
  }
}

template <class T, class Member>
constexpr std::optional<TimeUnit> unit_of() {
  static_assert(!tine::field<Member::pointer>.unit || holds_times<MemberType<T, Member>>(),
                "tine: only a member of type tine::Time or tine::Timestamp takes a unit");
  return tine::field<Member::pointer>.unit;
}

template <class T, class Member>
inline constexpr bool kIsRequired =
    !Optional<MemberType<T, Member>> && !tine::field<Member::pointer>.has_default;

/// Nothing unless it is well formed.
std::optional<std::string> from_base64(std::string_view text);

/// Whether two names are equal but for letter case, spaces, hyphens and underscores.
bool same_name(std::string_view left, std::string_view right);

template <class Enum, class = boost::describe::describe_enumerators<Enum>>
struct Enumerators;
template <class Enum, template <class...> class List, class... Each>
struct Enumerators<Enum, List<Each...>> {
  static constexpr std::array<std::string_view, sizeof...(Each)> names{Each::name...};
  static constexpr std::array<Enum, sizeof...(Each)> values{Each::value...};
};

}  // namespace tine::detail
