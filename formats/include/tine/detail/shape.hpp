#pragma once

#include <functional>
#include <memory>
#include <typeinfo>
#include <vector>

#include "tine/detail/json_shapes.hpp"

// A type as formats that have schemas see it. Such a format turns its bytes into the encoding of
// values, and back, so it is compiled once and also serves types that are known only at run time.
namespace tine::detail {

struct Shape;

struct ShapePart {
  const Shape* shape;
  // The rest is for a struct's field.
  std::string name;
  std::vector<std::string> aliases;
  /// The encoding of its value when it is missing, if it may be.
  std::optional<std::string> initial;
};

/// Like a Schema, but a struct may hold itself.
struct Shape {
  ValueKind kind = ValueKind::nothing;
  /// Of a struct or enum, with dots after its namespaces.
  std::string name;
  std::vector<ShapePart> parts;
  std::vector<std::pair<std::string, std::int64_t>> enumerators;
  /// The encoding of the enumerator that stands for those that the job lacks.
  std::optional<std::string> fallback;
  /// An integer's range.
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::uint64_t most = std::numeric_limits<std::int64_t>::max();
  bool is_float = false;
  /// For a struct: a field that it lacks is an error, and is not skipped.
  bool is_closed = false;
  /// A duration's own unit.
  std::int64_t micros_per_count = 1;
  // Of the member that holds it.
  std::string member;
  std::optional<TimeUnit> unit;
  std::optional<int> scale;
};

/// Owns the shapes of a type.
class Shapes;

Shape& add_shape(Shapes& all, ValueKind kind, std::string_view member = {},
                 const Field& field = {});
/// A struct has one shape, which is new if it has no name yet.
Shape& shape_of_struct(Shapes& all, const std::type_info& type);
void name_shape(Shape& shape, const std::type_info& type);
void add_part(Shape& whole, const Shape& part);
void add_field(Shape& whole, Shape& part, std::string_view name, const Field& field,
               const std::string* initial);
void add_enumerator(Shape& shape, std::string_view name, std::int64_t number);
/// The result keeps all that `build` has added alive.
std::shared_ptr<const Shape> make_shape(const std::function<const Shape&(Shapes&)>& build);

template <class T>
[[gnu::cold]] Shape& add_shape_of(Shapes& all, std::string_view member = {},
                                  const Field& field = {}) {
  if constexpr (IsScalar<T>) {
    Shape& shape = add_shape(all, ScalarOf<T>::kind, member, field);
    if constexpr (HasCodec<T>) {
    } else if constexpr (std::integral<T>) {
      shape.least = std::numeric_limits<T>::min();
      shape.most = std::numeric_limits<T>::max();
    } else if constexpr (NamedEnum<T>) {
      name_shape(shape, typeid(T));
      for (std::size_t at = 0; at < Enumerators<T>::names.size(); ++at) {
        add_enumerator(shape, Enumerators<T>::names[at], Scalar<T>::to(Enumerators<T>::values[at]));
      }
    } else if constexpr (std::is_enum_v<T>) {
      shape.least = std::numeric_limits<std::underlying_type_t<T>>::min();
      shape.most = std::numeric_limits<std::underlying_type_t<T>>::max();
    } else if constexpr (Span<T>) {
      shape.micros_per_count = std::chrono::microseconds(T(1)).count();
    }
    shape.is_float = std::same_as<T, float>;
    return shape;
  } else if constexpr (Described<T>) {
    Shape& shape = shape_of_struct(all, typeid(T));
    if (!shape.name.empty()) return shape;
    name_shape(shape, typeid(T));
    const T fresh{};
    for_each_member<T>([&]<class Member>(Member) {
      constexpr const Field& kField = tine::field<Member::pointer>;
      std::string initial;
      if constexpr (!kIsRequired<T, Member>) encode_value(fresh.*Member::pointer, initial);
      add_field(shape, add_shape_of<MemberType<T, Member>>(all, Member::name, kField),
                kFieldName<Member>, kField, kIsRequired<T, Member> ? nullptr : &initial);
    });
    return shape;
  } else if constexpr (std::same_as<T, std::monostate>) {
    return add_shape(all, ValueKind::nothing);
  } else if constexpr (Tuple<T> || Variant<T>) {
    Shape& shape = add_shape(all, Tuple<T> ? ValueKind::tuple : ValueKind::choice);
    [&]<template <class...> class List, class... Part>(std::type_identity<List<Part...>>) {
      (add_part(shape, add_shape_of<std::remove_cvref_t<Part>>(all, member, field)), ...);
    }(std::type_identity<T>());
    return shape;
  } else if constexpr (Mapping<T>) {
    Shape& shape = add_shape(all, ValueKind::map);
    add_part(shape, add_shape_of<typename T::key_type>(all, member, field));
    add_part(shape, add_shape_of<typename T::mapped_type>(all, member, field));
    return shape;
  } else if constexpr (Optional<T> || Collection<T>) {
    Shape& shape = add_shape(all, Optional<T> ? ValueKind::optional : ValueKind::list);
    add_part(shape, add_shape_of<typename T::value_type>(all, member, field));
    return shape;
  } else {
    no_codec<T>();
  }
}

template <class T>
std::shared_ptr<const Shape> shape_of() {
  return make_shape([](Shapes& all) -> const Shape& { return add_shape_of<T>(all); });
}

}  // namespace tine::detail
