#pragma once

#include <array>
#include <boost/describe/enumerators.hpp>

#include "tine/detail/traits.hpp"

// What the readers and the writer of JSON and CSV agree on, beyond the families of traits.hpp.
namespace tine::detail {

template <class T>
concept NamedEnum = std::is_enum_v<T> && boost::describe::has_describe_enumerators<T>::value;

/// Written as a count of its own unit.
template <class T>
concept ChronoDuration = kIsA<T, std::chrono::duration>;

/// A map that is a JSON object. Any other map is an array of [key, value] pairs.
template <class T>
concept JsonObjectMap =
    Mapping<T> && (Text<typename T::key_type> || (std::integral<typename T::key_type> &&
                                                  !std::same_as<typename T::key_type, bool>));

template <class Enum, class = boost::describe::describe_enumerators<Enum>>
struct Enumerators;
template <class Enum, template <class...> class List, class... Each>
struct Enumerators<Enum, List<Each...>> {
  static constexpr std::array<std::string_view, sizeof...(Each)> names{Each::name...};
  static constexpr std::array<Enum, sizeof...(Each)> values{Each::value...};
};

}  // namespace tine::detail
