#pragma once

#include <boost/describe/enumerators.hpp>
#include <vector>

#include "tine/detail/value_codec.hpp"

namespace tine::detail {

/// A type as the catalog records it: enough to read its values and keys without the job's code.
struct Schema {
  using Kind = ValueKind;

  Kind kind = Kind::nothing;
  /// Its name in the struct that holds it.
  std::string field;
  std::vector<Schema> children;
  /// The name of a user's codec, or of what a number stands for, such as a list's size.
  std::string codec;
  std::vector<std::pair<std::string, std::int64_t>> enumerators;
  /// For a struct's field, the encoding of its default, which older rows that lack it take.
  std::string initial;

  BOOST_DESCRIBE_CLASS(Schema, (), (kind, field, children, codec, enumerators, initial), (), ())
};

/// Refuses what no job could have stored, before it can exhaust the stack.
void decode_value(ByteReader& in, Schema& schema);

/// For people, and for comparing: `{bidder: string, price: int}`. Enumerators are left out, so
/// that adding one is no change.
std::string to_string(const Schema& schema);

// These keep vectors of schemas out of the code that each job compiles.
Schema& add_child(Schema& parent, std::string_view field = {});
void add_enumerator(Schema& schema, std::string_view name, std::int64_t number);

/// Fills in an empty schema.
using Describe = void (*)(Schema& schema);
Schema described(Describe describe);

template <class T>
[[gnu::cold]] void describe_type(Schema& schema) {
  if constexpr (IsScalar<T>) {
    schema.kind = ScalarOf<T>::kind;
    if constexpr (HasCodec<T>) {
      schema.codec = std::string_view(Codec<T>::name);
    } else if constexpr (boost::describe::has_describe_enumerators<T>::value) {
      boost::mp11::mp_for_each<boost::describe::describe_enumerators<T>>([&](auto named) {
        add_enumerator(schema, named.name, static_cast<std::int64_t>(named.value));
      });
    }
  } else if constexpr (std::same_as<T, std::monostate>) {
  } else if constexpr (Tuple<T> || Variant<T>) {
    schema.kind = Tuple<T> ? ValueKind::tuple : ValueKind::choice;
    [&]<template <class...> class List, class... Part>(std::type_identity<List<Part...>>) {
      (describe_type<std::remove_cvref_t<Part>>(add_child(schema)), ...);
    }(std::type_identity<T>());
  } else if constexpr (Described<T>) {
    static_assert(!has_leaf<T, kIsRecursion>(),
                  "tine: a struct that holds itself needs a tine::Codec to be stored or shuffled");
    schema.kind = ValueKind::structure;
    const T fresh{};
    for_each_member<T>([&](auto member) {
      Schema& field = add_child(schema, member.name);
      describe_type<MemberType<T, decltype(member)>>(field);
      encode_value(fresh.*member.pointer, field.initial);
    });
  } else if constexpr (Mapping<T>) {
    schema.kind = ValueKind::map;
    describe_type<typename T::key_type>(add_child(schema));
    describe_type<typename T::mapped_type>(add_child(schema));
  } else if constexpr (Optional<T> || Collection<T>) {
    schema.kind = Optional<T> ? ValueKind::optional : ValueKind::list;
    describe_type<typename T::value_type>(add_child(schema));
  } else {
    no_codec<T>();
  }
}

template <class T>
Schema schema_of() {
  return described(describe_type<T>);
}

}  // namespace tine::detail
