#pragma once

#include <boost/describe/enumerators.hpp>
#include <vector>

#include "tine/detail/value_codec.hpp"

namespace tine::detail {

/// A type as the catalog records it: enough to read its values and keys without the job's code.
struct Schema {
  /// The numbers are stored. Each comment gives the bytes as a value, then as a key.
  enum class Kind {
    nothing = 0,           ///< none
    boolean = 1,           ///< a byte
    integer = 2,           ///< put_signed; put_ordered_signed
    unsigned_integer = 3,  ///< put_varint; put_ordered
    real = 4,              ///< a raw double; put_key_real
    text = 5,              ///< put_sized; put_key_text
    time = 6,              ///< epoch milliseconds, as an integer
    duration = 7,          ///< milliseconds, as an integer
    enumeration = 8,       ///< as an integer
    opaque = 9,            ///< a user's codec, as text
    optional = 10,         ///< a byte, then the child if it is 1
    list = 11,       ///< a varint count and the children; 1 before each child and 0 after the last
    map = 12,        ///< a varint count, then key and value of each entry; never a key
    tuple = 13,      ///< the children in order
    structure = 14,  ///< the children in order
  };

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

template <class T>
Schema schema_of() {
  using Kind = Schema::Kind;
  if constexpr (HasCodec<T>) {
    return {.kind = Kind::opaque, .codec = std::string(Codec<T>::name)};
  } else if constexpr (std::same_as<T, std::monostate>) {
    return {};
  } else if constexpr (std::same_as<T, bool>) {
    return {Kind::boolean};
  } else if constexpr (std::is_enum_v<T>) {
    Schema schema{Kind::enumeration};
    if constexpr (boost::describe::has_describe_enumerators<T>::value) {
      boost::mp11::mp_for_each<boost::describe::describe_enumerators<T>>([&](auto named) {
        schema.enumerators.emplace_back(named.name, static_cast<std::int64_t>(named.value));
      });
    }
    return schema;
  } else if constexpr (std::unsigned_integral<T>) {
    return {Kind::unsigned_integer};
  } else if constexpr (std::integral<T>) {
    return {Kind::integer};
  } else if constexpr (std::floating_point<T>) {
    return {Kind::real};
  } else if constexpr (Text<T>) {
    return {Kind::text};
  } else if constexpr (std::same_as<T, Time>) {
    return {Kind::time};
  } else if constexpr (Span<T>) {
    return {Kind::duration};
  } else if constexpr (Optional<T>) {
    return {.kind = Kind::optional, .children = {schema_of<typename T::value_type>()}};
  } else if constexpr (Tuple<T>) {
    Schema schema{Kind::tuple};
    boost::mp11::mp_for_each<boost::mp11::mp_iota_c<std::tuple_size_v<T>>>([&](auto index) {
      schema.children.push_back(schema_of<std::remove_cvref_t<std::tuple_element_t<index, T>>>());
    });
    return schema;
  } else if constexpr (Described<T>) {
    Schema schema{Kind::structure};
    const T fresh{};
    for_each_member<T>([&](auto member) {
      schema.children.push_back(schema_of<MemberType<T, decltype(member)>>());
      schema.children.back().field = member.name;
      encode_value(fresh.*member.pointer, schema.children.back().initial);
    });
    return schema;
  } else if constexpr (Mapping<T>) {
    return {.kind = Kind::map,
            .children = {schema_of<typename T::key_type>(), schema_of<typename T::mapped_type>()}};
  } else if constexpr (Collection<T>) {
    return {.kind = Kind::list, .children = {schema_of<typename T::value_type>()}};
  } else {
    no_codec<T>();
    return {};
  }
}

}  // namespace tine::detail
