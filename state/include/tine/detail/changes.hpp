#pragma once

#include <functional>
#include <string>

#include "tine/detail/view.hpp"

// The bytes of Delta::changes: any number of sections, each the changed rows of one state in one
// shard. Rows hold final values. The log entry around them carries the format version.
namespace tine::detail {

/// The version of the catalog's schemas that values are written with.
inline constexpr std::uint8_t kSchemaVersion = 1;

struct Change {
  StoredRow row;
  bool erased = false;
  /// Whether the row existed before, and when it was due. A checkpoint needs both to leave
  /// nothing stale in the tables without reading them.
  bool existed = false;
  Time was_due = kNotDue;
};

void put_change(std::string& rows, const Change& change);
void put_section(std::string& changes, StateId state, Shard shard, std::string_view rows);

Change read_change(ByteReader& rows);
void for_each_section(std::string_view changes,
                      const std::function<void(StateId, Shard, std::string_view rows)>& visit);

}  // namespace tine::detail
