#pragma once

#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/tuple_size.hpp>
#include <chrono>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "tine/codec.hpp"
#include "tine/detail/member_layout.hpp"
#include "tine/time.hpp"

// The families of types that codecs and formats know.
namespace tine::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

/// False, but only once T is known: for a static_assert in a branch.
template <class T>
inline constexpr bool kNever = false;

template <class T>
concept HasCodec = requires { Codec<T>::name; };
template <class T>
concept Text = std::same_as<T, std::string> || std::same_as<T, std::string_view>;
template <class T>
concept Span = kIsA<T, std::chrono::duration>;
template <class T>
concept Optional = kIsA<T, std::optional>;
template <class T>
concept Tuple = kIsA<T, std::pair> || kIsA<T, std::tuple>;
template <class T>
concept Variant = kIsA<T, std::variant>;
template <class T>
concept Described = boost::describe::has_describe_members<T>::value;
/// std::map and its like.
template <class T>
concept Mapping = requires { typename T::mapped_type; };
/// std::vector, std::deque, std::set and their like.
template <class T>
concept Collection = !Text<T> && !Mapping<T> && requires(T all, typename T::value_type one) {
  all.insert(all.end(), one);
  all.size();
};

template <class T>
using Members = boost::describe::describe_members<T, boost::describe::mod_any_access |
                                                         boost::describe::mod_inherited>;

template <class T, class Member>
using MemberType = std::remove_cvref_t<decltype(std::declval<T&>().*Member::pointer)>;

/// Refuses a description that leaves a member out.
template <Described T>
constexpr Members<T> checked_members() {
  using Own = boost::describe::describe_members<T, boost::describe::mod_public>;
  constexpr std::size_t kCount = boost::mp11::mp_size<Members<T>>::value;
  // Boost.PFR can count the members only of an aggregate with no base.
  if constexpr (std::is_aggregate_v<T> && boost::mp11::mp_size<Own>::value == kCount) {
    static_assert(kCount == boost::pfr::tuple_size_v<T>,
                  "tine: BOOST_DESCRIBE_STRUCT leaves out a member of this struct");
  } else {
    static_assert(!LeavesOutMember<T, Members<T>>,
                  "tine: the description of this class leaves out a member or a base");
  }
  return {};
}

/// Calls `visit` with each member's descriptor, which has a `name` and a `pointer`.
template <Described T, class Visit>
constexpr void for_each_member(Visit&& visit) {
  [&]<template <class...> class List, class... Member>(List<Member...>) {
    (visit(Member()), ...);
  }(checked_members<T>());
}

}  // namespace tine::detail
