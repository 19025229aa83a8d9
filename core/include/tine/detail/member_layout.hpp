#pragma once

#include <algorithm>
#include <array>
#include <boost/describe/bases.hpp>
#include <boost/mp11/list.hpp>
#include <type_traits>

// Finds a member that a description leaves out by the room that it takes. This serves classes with
// a base or constructors, whose members Boost.PFR cannot count.
namespace tine::detail {

struct MemberExtent {
  std::size_t offset;
  std::size_t size;
  std::size_t alignment;
  /// The same for the members of one class.
  const void* owner;
};

template <class>
inline constexpr char kClassTag = 0;

/// Gives addresses to a T that is never made.
template <class T>
union Overlay {
  constexpr Overlay() : bytes{} {}
  constexpr ~Overlay() {}  // NOLINT(modernize-use-equals-default)
  char bytes[sizeof(T)];
  T object;
};

template <class T, class Member, class Owner>
constexpr MemberExtent extent_of(Member Owner::*pointer) {
  const Overlay<T> overlay;
  const void* const address = std::addressof(overlay.object.*pointer);
  std::size_t offset = 0;
  while (offset < sizeof(T) && &overlay.bytes[offset] != address) ++offset;
  return {offset, sizeof(Member), alignof(Member), &kClassTag<Owner>};
}

/// The most pointers to virtual tables that T can hold.
template <class T>
constexpr std::size_t virtual_pointers() {
  std::size_t count = 0;
  if constexpr (boost::describe::has_describe_bases<T>::value) {
    using Bases = boost::describe::describe_bases<T, boost::describe::mod_any_access>;
    count = []<class... Base>(boost::mp11::mp_list<Base...>) {
      return (virtual_pointers<typename Base::type>() + ... + 0);
    }(boost::mp11::mp_rename<Bases, boost::mp11::mp_list>());
  }
  return std::max<std::size_t>(count, std::is_polymorphic_v<T>);
}

/// Whether T has room that neither these members nor their padding account for.
template <class T, template <class...> class List, class... Member>
constexpr bool has_unexplained_room(List<Member...> /*members*/) {
  std::array<MemberExtent, sizeof...(Member)> members{extent_of<T>(Member::pointer)...};
  std::ranges::sort(members, {}, &MemberExtent::offset);
  const bool uses_alignas = ((alignof(T) > extent_of<T>(Member::pointer).alignment) && ...);
  const auto aligned = [](std::size_t at, std::size_t to) { return (at + to - 1) / to * to; };
  std::size_t end = 0;
  std::size_t room = 0;
  const void* owner = nullptr;
  for (const MemberExtent& member : members) {
    // A base keeps the padding at its end.
    const bool is_padded = uses_alignas || member.owner != owner;
    const std::size_t latest = aligned(end, is_padded ? alignof(T) : member.alignment);
    room += member.offset - std::min(member.offset, latest);
    end = member.offset + member.size;
    owner = member.owner;
  }
  room += sizeof(T) - std::min(sizeof(T), aligned(end, alignof(T)));
  return !std::is_empty_v<T> && room > virtual_pointers<T>() * sizeof(void*);
}

/// False where the compiler cannot place the members, as with a virtual base.
template <class T, class Members>
concept LeavesOutMember =
    requires { requires std::bool_constant<has_unexplained_room<T>(Members())>::value; };

}  // namespace tine::detail
