#pragma once

#include <fmt/core.h>

#include <compare>

#include "tine/detail/scalar.hpp"

namespace tine::detail {

/// A number that mixes with no other kind of number, a TxId included. It is stored as a plain one.
template <class Tag>
class Id {
 public:
  constexpr Id() = default;
  /// For literals. No unsigned number, such as a txid or a slot, converts by itself.
  constexpr Id(std::same_as<int> auto literal) : number_(static_cast<std::uint64_t>(literal)) {}
  constexpr explicit Id(std::uint64_t number) : number_(number) {}

  constexpr std::uint64_t number() const { return number_; }
  constexpr Id next() const { return Id(number_ + 1); }
  constexpr Id& operator++() { return *this = next(); }
  friend constexpr auto operator<=>(Id, Id) = default;

 private:
  std::uint64_t number_ = 0;
};

template <class Tag>
struct Scalar<Id<Tag>> {
  static constexpr ValueKind kind = ValueKind::unsigned_integer;
  using Stored = std::uint64_t;

  static std::uint64_t to(Id<Tag> id) { return id.number(); }
  static Id<Tag> from(std::uint64_t number) { return Id<Tag>(number); }
};

/// Rises with every start, failure and takeover. Whatever carries an older epoch is ignored.
using Epoch = Id<struct EpochTag>;
/// Counts an epoch's cuts from 1. A txid cannot, since that of an empty batch is used again.
using Attempt = Id<struct AttemptTag>;
/// Of a process in a cluster. It is never used again, and is higher for those who join later.
using MemberId = Id<struct MemberTag>;

}  // namespace tine::detail

template <class Tag>
struct fmt::formatter<tine::detail::Id<Tag>> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(tine::detail::Id<Tag> id, format_context& context) {
    return fmt::format_to(context.out(), "{}", id.number());
  }
};
