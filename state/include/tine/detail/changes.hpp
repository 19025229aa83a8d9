#pragma once

#include <functional>
#include <string>

#include "tine/detail/buffer.hpp"
#include "tine/detail/view.hpp"

// The bytes of Delta::changes: any number of sections, each the changed rows of one state in one
// shard. Rows hold final values. A section with no rows frees all those of a retired state. The log
// entry around them carries the format version.
namespace tine::detail {

struct Change {
  StoredRow row;
  bool erased = false;
  /// Whether the row existed before, and when it was due. A checkpoint needs both to leave
  /// nothing stale in the tables without reading them.
  bool existed = false;
  Time was_due = kNotDue;
  /// The StateSpec::version of the value.
  std::uint32_t version = 1;
};

inline constexpr unsigned kErased = 1;
inline constexpr unsigned kExisted = 2;
inline constexpr unsigned kDue = 4;
inline constexpr unsigned kWasDue = 8;
inline constexpr unsigned kVersioned = 16;

/// A change is its key, the flags above, its version unless 1, the due times that it has, and its
/// value unless erased.
[[gnu::always_inline]] inline void put_change(Buffer& rows, const Change& change) {
  const auto& [key, value, due] = change.row;
  const unsigned flags = (change.erased ? kErased : 0) | (change.existed ? kExisted : 0) |
                         (due != kNotDue ? kDue : 0) | (change.was_due != kNotDue ? kWasDue : 0);
  char* at = rows.room(key.size() + value.size() + 6 * kMaxVarintBytes);
  at = write_key(write_varint(at, key.size()), key);
  *at++ = static_cast<char>(flags);
  if (change.version != 1) {
    at[-1] = static_cast<char>(flags | kVersioned);
    at = write_varint(at, change.version);
  }
  const auto write_time = [&](Time time) {
    if (time != kNotDue) at = write_varint(at, zigzag(time.time_since_epoch().count()));
  };
  write_time(due);
  write_time(change.was_due);
  if (!change.erased) at = write_bytes(write_varint(at, value.size()), value);
  rows.end_at(at);
}

[[gnu::always_inline]] inline Change read_change(ByteReader& rows) {
  Change change;
  change.row.key = rows.sized();
  const unsigned flags = rows.byte();
  change.erased = (flags & kErased) != 0;
  change.existed = (flags & kExisted) != 0;
  if ((flags & kVersioned) != 0) change.version = static_cast<std::uint32_t>(rows.varint());
  if ((flags & kDue) != 0) decode_value(rows, change.row.due);
  if ((flags & kWasDue) != 0) decode_value(rows, change.was_due);
  if (!change.erased) change.row.value = rows.sized();
  return change;
}

void put_section(std::string& changes, StateId state, Shard shard, std::string_view rows);
void for_each_section(std::string_view changes,
                      const std::function<void(StateId, Shard, std::string_view rows)>& visit);
/// Appends the sections of the shards that `keeps` holds for, and those that free a state.
void select_changes(std::string_view changes, const std::function<bool(Shard)>& keeps,
                    std::string& out);

}  // namespace tine::detail
