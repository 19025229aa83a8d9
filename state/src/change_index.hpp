#pragma once

#include <vector>

#include "tine/detail/changes.hpp"

namespace tine::detail {

/// Where a change begins in a delta that has been read through once.
using ChangeRef = const char*;

/// Longer than any change, which was checked against its section's end when it was first read.
inline constexpr std::size_t kUnboundedChange = std::size_t{1} << 32;

inline std::string_view key_at(ChangeRef change) {
  return ByteReader(std::string_view(change, kUnboundedChange)).sized();
}

inline Change change_at(ChangeRef change) {
  ByteReader in(std::string_view(change, kUnboundedChange));
  return read_change(in);
}

template <class Visit>
void for_each_change(std::string_view rows, Visit visit) {
  for (ByteReader in(rows); !in.done();) {
    const ChangeRef change = in.rest().data();
    __builtin_prefetch(change + 512);
    visit(change, read_change(in).row.key);
  }
}

/// The newest change to each key.
class ChangeIndex {
 public:
  bool has_room(std::size_t more) const { return 3 * (keys_ + more) <= 2 * slots_.size(); }
  /// Empties it, with room for twice the keys that it had and so many more. Adding the changes
  /// again in their order is faster than going to each from its old slot.
  void grow(std::size_t more);
  /// A section, which is newer than those before.
  void add(std::string_view rows);
  /// Or null.
  ChangeRef find(std::string_view key) const;

 private:
  /// With a part of the key's hash, which spares most looks at other keys.
  struct [[gnu::packed]] Slot {
    ChangeRef change = nullptr;
    std::uint8_t tag = 0;
  };

  /// The key's slot, or the empty one that it would take.
  std::size_t slot_of(std::string_view key, std::uint64_t hash) const;

  std::vector<Slot> slots_;
  std::size_t keys_ = 0;
};

}  // namespace tine::detail
