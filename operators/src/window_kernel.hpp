#pragma once

#include "aggregates.hpp"
#include "results.hpp"
#include "spilled_rows.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/detail/panes.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {

// The spilled rows of a window state. The value of a mark is a time: the windows that end before it
// have had the key's pieces. Other values are a result and what it hides.

/// A part of a pane's aggregate, which is merged in when a window is given. The key goes on with
/// the pane's start and end, a stamp of the batch, and a number.
inline constexpr char kPieceTag = 1;
/// A whole session that is not in its key's row. The key goes on with its end and its start.
inline constexpr char kParkedSessionTag = 2;

/// The bounds and bytes of a piece or parked session. `key` is what follows the owner's prefix.
Pane spilled_pane(const PaneLayout& layout, std::string_view key, std::string_view value);

struct WindowSetup {
  KeyedInput input;
  Own<Accumulators> aggregator;
  std::size_t state = 0;
  WindowOptions options;
  Own<Transforming> decode;
};

/// Declares a window's state and its spilled rows, and returns the index of the first.
std::size_t add_window_state(const KeyedInput& input, const Label& label,
                             const Own<Accumulators>& aggregator, const WindowShape& shape,
                             const std::string& definition);
/// Checks the options against the input, and returns what the catalog records of them.
std::string define_options(const PlanPoint& input, const Label& label,
                           const WindowOptions& options);
PlanPoint add_window_node(const WindowSetup& setup, const Label& label,
                          decltype(PlanNode::make) make);

/// What all windows share: a row of panes for each key, which is due when the first of them closes.
class WindowKernel : public Shuffling {
 public:
  /// A record up to `reach` before a window's start would join it.
  WindowKernel(const OperatorSetup& setup, const WindowSetup& window, Duration reach = {});

 protected:
  using Op = Aggregates::Op;

  /// A working copy of a key's row.
  struct Key {
    Row* row = nullptr;
    Panes panes;
    /// Only if it has spilled rows: its key as a prefix, and the value of its mark.
    std::optional<std::string> prefix;
    Time mark = Time::min();
    /// What follows the panes in the row.
    std::string rest;
    /// The bounds of what this batch has added to, where a kernel needs them.
    std::vector<std::pair<Time, Time>> updated;
  };

  /// Gives at most `most` of the key's windows that end by `through`, and drops them.
  virtual void fire(Key& key, Time through, std::size_t most) = 0;
  /// Gives the early results of its windows that are `updated`, and end after `through`.
  virtual void update(Key& /*key*/, Time /*through*/) {}
  /// Before any of them fires.
  virtual void check(std::span<Key> /*keys*/) {}
  /// Moves panes out of a row that is too large. All have their bytes.
  virtual void shrink(Key& key) = 0;
  /// The end of its next window, or kNotDue if it has none.
  virtual Time first_end(Key& key) = 0;

  /// Valid until the next call.
  Key& key_of(Row& row);
  /// Calls `absorb(message, key)` for each, with the steps focused on it. By shard, keys fire as
  /// their shards end, so that the working copies stay in the processor's cache.
  template <class Absorb>
  void receive_all(Arrival order, Absorb absorb) {
    receive_with_rows(order, rows_, [&](std::span<const Message> messages, auto rows) {
      for (std::size_t at = 0; at < rows.size(); ++at) {
        if (order == Arrival::by_shard && keys_.size() >= kKeysAtOnce &&
            keys_.back().row->shard() != messages[at].key.shard) {
          settle(closed_through());
        }
        states_.focus(rows[at]->key(), messages[at].meta);
        absorb(messages[at], key_of(*rows[at]));
      }
      give_results();
    });
  }

  std::uint32_t slot_of(Pane& pane) {
    if (pane.slot == Pane::kNoSlot) {
      pane.slot = states_.new_slot();
      if (pane.is_stored) states_.step(Op::load, pane.slot, layout_.state_of(pane));
    }
    return pane.slot;
  }
  /// For a pane that is about to gain so many bytes.
  std::uint32_t slot_to_change(Key& key, Pane& pane, std::size_t gain);

  void add_piece(Key& key, const Pane& pane);
  /// Gives it a prefix, if it has none.
  const std::string& prefix_of(Key& key);
  /// Visits the pieces whose panes start in [from, to), in order, until `visit` returns false.
  void scan_pieces(Key& key, Time from, Time to,
                   const std::function<bool(Row& row, const Pane& piece)>& visit);
  void merge_piece(std::uint32_t slot, const Pane& piece);

  /// Asks for the result that the slot has now, for the key in focus.
  std::size_t result_of(std::uint32_t slot) { return states_.ask(Op::give_result, slot); }
  /// Queues such an answer for a window.
  void give(const Key& key, std::size_t answer, Time start, Time end, bool is_last) {
    if (!options_.processing_time && context().closing)
      context().closed(node_id(), start - reach_, end + options_.grace);
    Queued& queued = queued_.emplace_back();
    queued.row = key.row;
    queued.answer = answer;
    queued.facts.start = start;
    queued.facts.end = end;
    queued.facts.is_final = is_last && start >= whole_from_;
  }
  /// The same for a count window, on behalf of the record that closes it. Its origin must last
  /// until `give_results`.
  void give(const Key& key, std::size_t answer, const Meta& origin) {
    queued_.push_back({key.row, answer, &origin});
  }
  /// Runs all steps, and gives what is queued.
  void give_results();

  /// Fires and stores.
  void close_batch();
  /// For windows that only records close.
  void store_all();

  Time time_of(const Meta& meta) const {
    return options_.processing_time ? context().now : meta.time;
  }

  KeyedInput input_;
  WindowOptions options_;
  const StateSpec& spec_;
  RowCache& rows_;
  SpilledRows spilled_;
  PaneLayout layout_;
  Aggregates states_;

 private:
  struct Queued {
    const Row* row;
    std::size_t answer;
    /// Null unless it is a count window, which has no bounds.
    const Meta* origin;
    WindowFacts facts;
  };

  static constexpr std::size_t kKeysAtOnce = 64;

  /// The watermark or the clock, whichever closes these windows.
  Time time_reached() const;
  Time closed_through() const { return shifted(time_reached(), -options_.grace); }
  /// Fires and stores all working copies, and forgets them.
  void settle(Time through);
  void store(std::span<Key> keys);
  void store(Key& key);

  std::vector<Key> keys_;
  std::vector<Queued> queued_;
  Duration reach_;
  /// Of the batch.
  Time whole_from_;
  Buffer value_;
  Results out_;
};

}  // namespace tine::detail
