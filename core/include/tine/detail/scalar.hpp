#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "tine/bytes.hpp"
#include "tine/decimal.hpp"
#include "tine/detail/bytes.hpp"
#include "tine/detail/traits.hpp"

// The kinds of value. Codecs, schemas and formats know only primitives and the six kinds that have
// parts, so a new kind takes a line in each of the two lists here, and a Scalar.
namespace tine::detail {

/// The numbers are stored. Each comment gives the bytes as a value, then as a key.
enum class ValueKind {
  nothing = 0,
  boolean = 1,
  integer = 2,
  unsigned_integer = 3,
  real = 4,
  text = 5,
  time = 6,      ///< epoch milliseconds
  duration = 7,  ///< milliseconds
  enumeration = 8,
  opaque = 9,      ///< a user's codec
  optional = 10,   ///< a byte, then the child if it is 1
  list = 11,       ///< a varint count and the children; 1 before each child and 0 after the last
  map = 12,        ///< a varint count, then key and value of each entry; never a key
  tuple = 13,      ///< the children in order
  structure = 14,  ///< the children in order
  decimal = 15,
  binary = 16,
  timestamp = 17,      ///< epoch microseconds
  date = 18,           ///< epoch days
  fine_duration = 19,  ///< microseconds
  choice = 20,         ///< a varint index, and that child; never a key
};

/// What a kind is stored as. Each comment gives the bytes as a value, then as a key.
enum class Primitive {
  parts,             ///< those of its children, if it has any
  boolean,           ///< a byte
  signed_integer,    ///< put_signed; put_ordered_signed
  unsigned_integer,  ///< put_varint; put_ordered
  real,              ///< a raw double; put_key_real
  bytes,             ///< put_sized; put_key_text
  decimal,           ///< its scale and units; its size and digits
};

struct KindFacts {
  /// How a schema prints it: this, its children, and `closing`.
  std::string_view name;
  Primitive primitive = Primitive::parts;
  std::string_view closing;
};

/// By ValueKind.
inline constexpr std::array<KindFacts, 21> kKinds{{{"nothing"},
                                                   {"bool", Primitive::boolean},
                                                   {"int", Primitive::signed_integer},
                                                   {"unsigned", Primitive::unsigned_integer},
                                                   {"double", Primitive::real},
                                                   {"string", Primitive::bytes},
                                                   {"time", Primitive::signed_integer},
                                                   {"duration", Primitive::signed_integer},
                                                   {"enum", Primitive::signed_integer},
                                                   {"codec ", Primitive::bytes},
                                                   {"optional<", Primitive::parts, ">"},
                                                   {"list<", Primitive::parts, ">"},
                                                   {"map<", Primitive::parts, ">"},
                                                   {"(", Primitive::parts, ")"},
                                                   {"{", Primitive::parts, "}"},
                                                   {"decimal", Primitive::decimal},
                                                   {"bytes", Primitive::bytes},
                                                   {"timestamp", Primitive::signed_integer},
                                                   {"date", Primitive::signed_integer},
                                                   {"microseconds", Primitive::signed_integer},
                                                   {"variant<", Primitive::parts, ">"}}};

constexpr Primitive primitive_of(ValueKind kind) {
  return kKinds[static_cast<std::size_t>(kind)].primitive;
}

/// For a type with no parts: its `kind`, and its way `to` and `from` a primitive. That is `Stored`:
/// bool, std::int64_t, std::uint64_t, double, Decimal or std::string_view.
template <class T>
struct Scalar {};

template <class T, ValueKind kKind, class Wide>
struct NumberScalar {
  static constexpr ValueKind kind = kKind;
  using Stored = Wide;

  static Wide to(T value) { return static_cast<Wide>(value); }
  static T from(Wide wide) {
    const auto narrow = static_cast<T>(wide);
    if (std::integral<T> && static_cast<Wide>(narrow) != wide)
      throw_damaged("a number does not fit its type");
    return narrow;
  }
};

template <>
struct Scalar<bool> : NumberScalar<bool, ValueKind::boolean, bool> {};
template <std::signed_integral T>
struct Scalar<T> : NumberScalar<T, ValueKind::integer, std::int64_t> {};
template <std::unsigned_integral T>
struct Scalar<T> : NumberScalar<T, ValueKind::unsigned_integer, std::uint64_t> {};
template <std::floating_point T>
struct Scalar<T> : NumberScalar<T, ValueKind::real, double> {};
template <class T>
  requires std::is_enum_v<T>
struct Scalar<T> : NumberScalar<T, ValueKind::enumeration, std::int64_t> {};

/// A std::string_view points into the bytes that it was read from.
template <Text T>
struct Scalar<T> {
  static constexpr ValueKind kind = ValueKind::text;
  using Stored = std::string_view;

  static std::string_view to(const T& text) { return text; }
  static std::string_view from(std::string_view text) { return text; }
};

template <>
struct Scalar<Bytes> {
  static constexpr ValueKind kind = ValueKind::binary;
  using Stored = std::string_view;

  static std::string_view to(const Bytes& bytes) { return bytes.data; }
  static Bytes from(std::string_view bytes) { return {std::string(bytes)}; }
};

template <>
struct Scalar<Decimal> : NumberScalar<Decimal, ValueKind::decimal, Decimal> {};

template <class T, ValueKind kKind>
struct InstantScalar {
  static constexpr ValueKind kind = kKind;
  using Stored = std::int64_t;

  static std::int64_t to(T time) { return time.time_since_epoch().count(); }
  static T from(std::int64_t count) { return T(typename T::duration(count)); }
};

template <>
struct Scalar<Time> : InstantScalar<Time, ValueKind::time> {};
template <>
struct Scalar<Timestamp> : InstantScalar<Timestamp, ValueKind::timestamp> {};
template <>
struct Scalar<Date> : InstantScalar<Date, ValueKind::date> {};

template <class T>
concept Instant = std::same_as<T, Time> || std::same_as<T, Timestamp> || std::same_as<T, Date>;

template <Span T>
struct Scalar<T> {
  static constexpr bool kIsFine = std::ratio_less_v<typename T::period, std::milli>;
  static constexpr ValueKind kind = kIsFine ? ValueKind::fine_duration : ValueKind::duration;
  using Stored = std::int64_t;
  using Unit = std::conditional_t<kIsFine, std::chrono::microseconds, Duration>;

  static std::int64_t to(T span) { return Unit(span).count(); }
  static T from(std::int64_t count) { return std::chrono::duration_cast<T>(Unit(count)); }
};

template <class T>
struct CodecScalar {
  static constexpr ValueKind kind = ValueKind::opaque;
  using Stored = std::string_view;

  static std::string to(const T& value) {
    std::string bytes;
    Codec<T>::encode(value, bytes);
    return bytes;
  }
  static T from(std::string_view bytes) { return Codec<T>::decode(bytes); }
};

/// A job's codec comes before all else.
template <class T>
using ScalarOf = std::conditional_t<HasCodec<T>, CodecScalar<T>, Scalar<T>>;

template <class T>
concept IsScalar = requires { ScalarOf<T>::kind; };

/// Its parts follow one another.
template <class T>
concept Composite = std::same_as<T, std::monostate> || Tuple<T> || Described<T>;

/// Calls `visit(part, is_last)` on each part of a Composite.
template <class T, class Visit>
void for_each_part(T& whole, Visit visit) {
  using Plain = std::remove_const_t<T>;
  if constexpr (Tuple<Plain>) {
    constexpr std::size_t kCount = std::tuple_size_v<Plain>;
    [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
      (visit(std::get<kAt>(whole), kAt + 1 == kCount), ...);
    }(std::make_index_sequence<kCount>());
  } else if constexpr (Described<Plain>) {
    [&]<template <class...> class List, class... Member>(List<Member...>) {
      [[maybe_unused]] std::size_t left = sizeof...(Member);
      (visit(whole.*Member::pointer, --left == 0), ...);
    }(checked_members<Plain>());
  }
}

/// Stands for a struct inside itself.
struct Recursion {};

/// Whether `kTest` holds for a scalar in T, or for a type in it that is of no known kind.
template <class T, auto kTest, class... Outer>
constexpr bool has_leaf() {
  if constexpr (IsScalar<T>) {
    return kTest(std::type_identity<T>());
  } else if constexpr (std::same_as<T, std::monostate>) {
    return false;
  } else if constexpr ((std::same_as<T, Outer> || ...)) {
    return kTest(std::type_identity<Recursion>());
  } else if constexpr (Tuple<T> || Variant<T>) {
    return []<template <class...> class List, class... Part>(std::type_identity<List<Part...>>) {
      return (has_leaf<std::remove_cvref_t<Part>, kTest, Outer...>() || ...);
    }(std::type_identity<T>());
  } else if constexpr (Described<T>) {
    return []<template <class...> class List, class... Member>(List<Member...>) {
      return (has_leaf<MemberType<T, Member>, kTest, T, Outer...>() || ...);
    }(Members<T>());
  } else if constexpr (Optional<T> || Collection<T> || Mapping<T>) {
    return has_leaf<typename T::value_type, kTest, Outer...>();
  } else {
    return kTest(std::type_identity<T>());
  }
}

inline constexpr auto kIsRecursion = []<class T>(std::type_identity<T>) {
  return std::same_as<T, Recursion>;
};
inline constexpr auto kIsUnknown = []<class T>(std::type_identity<T>) {
  return !IsScalar<T> && !std::same_as<T, Recursion>;
};
inline constexpr auto kIsView = []<class T>(std::type_identity<T>) {
  return std::same_as<T, std::string_view>;
};

}  // namespace tine::detail
