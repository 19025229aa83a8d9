#pragma once

#include <boost/container/small_vector.hpp>
#include <span>

#include "tine/detail/buffer.hpp"
#include "tine/detail/state_spec.hpp"

namespace tine::detail {

/// The aggregate of an interval, in one key's row of a window state.
///
/// For sessions it is a session. Otherwise it counts towards every window that contains its
/// interval, so a record is added once however many windows overlap. Its end moves up past each
/// window that fires, and starts out later for a record that is too late for some of its windows.
struct Pane {
  static constexpr std::uint32_t kNoSlot = 0;

  Time start;
  Time end;
  // The two parts of the aggregate as it is stored.
  std::string_view result;
  std::string_view hidden;

  // The rest is a kernel's.
  std::uint32_t slot = kNoSlot;
  bool is_stored = false;
  /// Its slot has more than is stored.
  bool is_changed = false;
  /// Merging it with others might overflow.
  bool is_heavy = false;

  std::pair<Time, Time> bounds() const { return {start, end}; }
};

/// Ordered by their bounds. Most keys have one or two.
using Panes = boost::container::small_vector<Pane, 2>;

/// The bytes of a row of panes: a list of their bounds and results, and a list of what they hide.
class PaneLayout {
 public:
  /// Of the parts of one aggregate.
  PaneLayout(Schema result_schema, Schema hidden_schema)
      : result(std::move(result_schema)), hidden(std::move(hidden_schema)) {}
  /// Of a window state whose rows have these two parts.
  PaneLayout(const WindowShape& shape, const Schema& value, const Schema& hidden_of_row);

  /// Fills in the spec's `value` and `hidden`. Its `window` must be set.
  void describe(StateSpec& spec) const;

  /// Appends views into `row`, and returns what follows the panes.
  std::string_view read(std::string_view row, Panes& panes) const;
  static void write(std::span<const Pane> panes, Buffer& out);
  static void write(std::span<const Pane> panes, std::string& out);
  /// Gives the pane the two parts of these bytes.
  void split(std::string_view aggregate, Pane& pane) const;
  /// The part that says it all.
  std::string_view state_of(const Pane& pane) const {
    return hidden.kind == Schema::Kind::nothing ? pane.result : pane.hidden;
  }

  Schema result;
  Schema hidden;
};

/// The latest multiple of `slide` that is not after `time`.
inline Time floor_to(Time time, Duration slide) {
  const Duration over = time.time_since_epoch() % slide;
  return time - (over < Duration(0) ? over + slide : over);
}

}  // namespace tine::detail
