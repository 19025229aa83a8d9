#pragma once

#include <map>

#include "tine/detail/view.hpp"

namespace tine::detail {

/// Puts a large key's spilled rows back into its own, for those who read a state from outside its
/// kernel. A window's pieces become further panes, so several may have the same bounds.
class WholeRows {
 public:
  /// `states` are those of the catalog's version that has `state`.
  WholeRows(const View& view, std::span<const StateSpec> states, StateId state);

  /// Valid until the next call, and as long as `row`.
  std::string_view value_of(const StoredRow& row);
  /// Whether that value has panes that overlap.
  bool has_parts() const { return has_parts_; }

 private:
  /// Calls `visit` with the rest of each key that starts with `prefix`, and its value.
  void for_each(Shard shard, const std::string& prefix,
                const std::function<void(std::string_view, std::string_view)>& visit) const;
  void add_panes(std::string_view value, const std::string& prefix, Shard shard, Time mark);
  void add_tallies(std::string_view value, const std::string& prefix, Shard shard,
                   std::string_view mark);

  const View& view_;
  StateId state_;
  const StateSpec& spec_;
  std::optional<StateId> spilled_;
  /// Whether the shard has any spilled rows.
  std::map<Shard, bool> shards_;
  std::string whole_;
  bool has_parts_ = false;
};

}  // namespace tine::detail
