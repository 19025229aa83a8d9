#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/chunk.hpp"
#include "tine/detail/shard.hpp"

namespace tine::detail {

class RowCache;

/// One key's rows in a state that has a row per entry: what List and Map are made of. Views are
/// valid until that entry is next written.
class Entries {
 public:
  /// `prefix` is the key, encoded so that more may follow.
  void bind(RowCache& rows, std::string_view prefix, Shard shard, bool is_list);

  // For a list. Each throws if there is no such entry.
  std::string_view nth(std::int64_t index) const;
  void push_back(std::string_view value);
  void pop_front();
  void pop_back();

  // For a map.
  std::optional<std::string_view> get(std::string_view key) const;
  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  /// An empty `to` is no bound.
  std::vector<EncodedRow> range(std::string_view from, std::string_view to) const;

  /// Erases a few entries, and returns how many.
  std::size_t erase_some();
  void clear();

  /// These two are stored in the row of the key's object.
  std::int64_t size = 0;
  std::int64_t first = 0;

 private:
  RowCache& rows() const;
  std::string key_at(std::int64_t index) const;

  RowCache* rows_ = nullptr;
  std::string prefix_;
  Shard shard_ = 0;
  bool is_list_ = false;
};

}  // namespace tine::detail
