#pragma once

#include <array>

#include "tine/detail/kernels.hpp"

// Kernels for streams in which rows go as well as come. Each value that they take or give begins
// with a signed varint, its *weight*: how many copies of the row come, or below 0 how many go. A
// row goes only after it has come, with the same bytes and through the same thread.
namespace tine::detail {

struct ChangeJoinOptions {
  bool gives_pairs = true;
  /// Each left row that has a match, once, with a right side of no bytes.
  bool gives_matched = false;
  /// By side: each row that has none, alone.
  std::array<bool, 2> gives_unmatched{};
};

/// Pairs rows of the same key, and that `matching` accepts if it is given. A row has the key, the
/// weight, and an optional of each side.
PlanPoint add_change_join(const KeyedInput& left, const KeyedInput& right, const Label& label,
                          const ChangeJoinOptions& options, const Own<Matching>& matching,
                          const Own<Transforming>& decode);

struct RankOptions {
  std::int64_t limit = 1;
  /// After its weight a value has bytes to sort by, as text. None begins with another's.
  bool has_order = true;
  /// Each copy is given with its place, from 1. Otherwise the place is 0.
  bool is_numbered = false;
  /// No input goes, so rows beyond the limit are not kept.
  bool only_inserts = false;
};

/// Keeps the first rows of each key up to date. A row has the key, the weight, the place as a
/// signed varint, and the input's row. Of one key's changes in a batch, those that go come first.
PlanPoint add_ranking(const KeyedInput& input, const Label& label, const RankOptions& options,
                      const Own<Transforming>& decode);

/// Gives one empty row, in the first batch after its state was made.
PlanPoint add_start(Plan& plan, const Label& label);

/// The start and end of the one that has this time.
std::pair<Time, Time> window_at(const CalendarWindows& windows, Time time);

}  // namespace tine::detail
