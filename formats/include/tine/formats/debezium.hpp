#pragma once

#include "tine/detail/change_decoder.hpp"

namespace tine {
namespace detail {

template <class K, class Row>
struct DebeziumFormat {
  /// For a connector with decimal.handling.mode=string, whose JSON has no schema.
  DebeziumFormat with_text_decimals() const {
    DebeziumFormat changed = *this;
    changed.decoder.decimal_strings = DecimalStrings::text;
    return changed;
  }

  ChangeDecoder decoder;
};

/// Throws unless the row's description has that member.
std::size_t checked_key_index(std::optional<std::size_t> found);

template <class Row, class Type>
std::size_t index_of_member(Type Row::*wanted) {
  std::size_t at = 0;
  std::optional<std::size_t> found;
  for_each_member<Row>([&]<class Member>(Member) {
    if constexpr (std::same_as<MemberType<Row, Member>, Type>) {
      if (wanted == Member::pointer) found = at;
    }
    ++at;
  });
  return checked_key_index(found);
}

}  // namespace detail

/// For Topology::mirror: Debezium's change events of one table, in JSON or Avro. The arguments are
/// the members of its primary key. Several make a key that is a std::tuple.
template <detail::Described Row, class First, class... Others>
auto debezium(First Row::*first, Others Row::*... others) {
  using Key = std::conditional_t<sizeof...(Others) == 0, First, std::tuple<First, Others...>>;
  return detail::DebeziumFormat<Key, Row>{
      {detail::shape_of<Row>(),
       {detail::index_of_member(first), detail::index_of_member(others)...}}};
}

}  // namespace tine
