#pragma once

#include <deque>
#include <memory>

#include "tine/detail/traits.hpp"

// How values reach another thread of the same process without being encoded.
namespace tine::detail {

/// Its bytes in memory are all of it.
template <class T>
concept Flat = std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>;

/// Whether a copy of T outlives its record and has a size that can be told. A view does not do the
/// first, and only its codec knows either of a type that has one.
template <class T>
constexpr bool can_hand_over() {
  if constexpr (std::same_as<T, std::string_view> || HasCodec<T>) {
    return false;
  } else if constexpr (Text<T>) {
    return true;
  } else if constexpr (Optional<T> || Collection<T> || Mapping<T>) {
    return can_hand_over<typename T::value_type>();
  } else if constexpr (Tuple<T>) {
    return []<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return (can_hand_over<std::remove_cvref_t<std::tuple_element_t<kAt, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Described<T>) {
    return []<class... Member>(boost::mp11::mp_list<Member...>) {
      return (can_hand_over<MemberType<T, Member>>() && ...);
    }(boost::mp11::mp_rename<Members<T>, boost::mp11::mp_list>());
  } else {
    // Encoding rounds a long double, and results must not depend on where a key lives.
    return Flat<T> && !std::same_as<T, long double>;
  }
}

/// Roughly the memory that `value` owns outside itself.
template <class T>
std::size_t owned_bytes(const T& value) {
  std::size_t bytes = 0;
  if constexpr (Flat<T>) {
  } else if constexpr (Text<T>) {
    bytes = value.size();
  } else if constexpr (Optional<T>) {
    if (value) bytes = owned_bytes(*value);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... part) { bytes = (owned_bytes(part) + ... + 0); }, value);
  } else if constexpr (Described<T>) {
    for_each_member<T>([&](auto member) { bytes += owned_bytes(value.*member.pointer); });
  } else {
    using Element = typename T::value_type;
    constexpr std::size_t kNodeBytes = requires { typename T::key_type; } ? 32 : 0;
    bytes = value.size() * (sizeof(Element) + kNodeBytes);
    if constexpr (!Flat<Element>) {
      for (const Element& element : value) bytes += owned_bytes(element);
    }
  }
  return bytes;
}

/// Keeps values of one type at fixed addresses, for another thread to move from.
class Handover {
 public:
  template <class Value>
  auto* keep(Value&& value) {
    using Values = std::deque<std::remove_cvref_t<Value>>;
    if (!values_) values_ = std::make_shared<Values>();
    return &static_cast<Values*>(values_.get())->emplace_back(std::forward<Value>(value));
  }

 private:
  std::shared_ptr<void> values_;
};

}  // namespace tine::detail
