#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tine/detail/catalog.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

/// The due time of a row that waits for nothing.
inline constexpr Time kNotDue = Time::max();

struct StoredRow {
  std::string_view key;
  std::string_view value;
  /// When the row's operator wants to see it again: a window's end, a timer, an expiry.
  Time due = kNotDue;
};

/// A place in the order in which a shard's rows fall due.
struct DuePlace {
  Time due = kNotDue;
  std::string key;

  auto operator<=>(const DuePlace&) const = default;
};

struct KeyRef {
  std::string_view key;
  Shard shard = 0;
};

/// Rows in key order. It must not outlive its view.
class RowCursor {
 public:
  virtual ~RowCursor() = default;
  /// Null at the end. The row is valid until the next call.
  virtual const StoredRow* next() = 0;
};

/// A `get` of this many keys is taken to fill a row cache, and leaves the block cache alone.
inline constexpr std::size_t kBulkKeys = 1024;

/// Every state as of one committed txid. It never changes, and any thread may read it. It holds
/// memory and files while it lives. Damage on disk throws tine::Error.
class View {
 public:
  virtual ~View() = default;

  virtual TxId txid() const = 0;
  virtual const Catalog& catalog() const = 0;

  /// Calls `found` with the index and row of each key that exists, in no order.
  virtual void get(StateId state, std::span<const KeyRef> keys,
                   const std::function<void(std::size_t, const StoredRow&)>& found) const = 0;

  /// One shard's rows whose keys are at least `from` and, unless `to` is empty, below `to`.
  virtual std::unique_ptr<RowCursor> scan(StateId state, Shard shard, std::string_view from,
                                          std::string_view to) const = 0;

  /// Adds to `keys` those of the next `most` rows of a shard that fall due, starting at `from`.
  /// Some may no longer do so. Returns where the rest begin, which is kNotDue if none is left.
  virtual DuePlace due_keys(StateId state, Shard shard, const DuePlace& from, std::size_t most,
                            std::vector<std::string>& keys) const = 0;

  /// True only if the state has no rows. It may be false for one whose rows were all erased.
  virtual bool is_empty(StateId state) const = 0;
};

/// Like View::scan, over all shards.
std::unique_ptr<RowCursor> scan_all(const View& view, StateId state, std::string_view from = {},
                                    std::string_view to = {});

/// The least key above all that start with `prefix`, or empty if there is none.
std::string prefix_end(std::string_view prefix);

}  // namespace tine::detail
