#pragma once

#include "tine/detail/builder.hpp"

namespace tine::detail {

/// One key's rows in a state that has a row per entry: what List and Map are made of.
struct Entries {
  RowCache* rows = nullptr;
  /// The key, encoded so that more may follow.
  std::string prefix;
  Shard shard = 0;
  /// These two are stored in the row of the key's object.
  std::int64_t size = 0;
  std::int64_t first = 0;

  Row& row(std::string_view suffix) const;
  /// An empty `to` is no bound.
  std::vector<Row*> range(std::string_view from, std::string_view to) const;

  /// For a list. Throws if there is no such entry.
  Row& nth(std::int64_t index) const;
};

}  // namespace tine::detail
