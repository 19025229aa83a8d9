#pragma once

#include "tine/detail/due_rows.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {

/// The messages that an operator has put off to the next batches, kept in order in a state. One may
/// be half served, and then has a place to resume from. While any is there, the job reads no input.
class Backlog {
 public:
  /// Returns false to put the message off, having set `resume` if it has begun.
  using Serve = std::function<bool(const Message& message, std::string& resume)>;

  /// `inputs` are the operator's, by port. `keeps_order` if its output is in order of offset.
  Backlog(Shuffling& owner, std::size_t state, std::span<const KeyedInput> inputs,
          bool keeps_order = true);

  /// For work whose end would put messages off. One thread's would then fall behind another's, so
  /// it is endless if an operator downstream brings them together and needs them in order.
  Budget new_budget() const;

  /// The whole of a batch for an operator whose every message may fan out: it serves those that
  /// wait and then the new ones, in order of origin, under one budget. `prepare` sees each
  /// chunk of the new ones first.
  void serve_all(const std::function<bool(const Message&, std::string& resume, Budget&)>& serve,
                 const std::function<void(std::span<const Message>)>& prepare = {});

  /// Call it first in each batch.
  void begin() { is_blocked_ = false; }
  /// Serves the messages of earlier batches, while the budget lasts. Returns whether none is left.
  bool drain(Budget& budget, const Serve& serve);
  /// Serves a message of this batch, unless it must wait behind another.
  void offer(const Message& message, const Serve& serve);
  void park(const Message& message, std::string_view resume = {});

  /// For work of the operator's own that all else must wait for. It has no payload.
  void park_first(const RowKey& key);
  /// Serves just those. Returns whether none is left.
  bool drain_first(const Serve& serve);

  /// Whether it has left anything in this batch.
  bool is_blocked() const { return is_blocked_; }
  /// Has this batch's messages wait.
  void block();

 private:
  bool drain(Time through, Budget& budget, const Serve& serve);
  void put(const Message& message, std::string_view resume, Time place);

  Shuffling& owner_;
  std::size_t state_;
  RowCache& rows_;
  std::span<const KeyedInput> inputs_;
  bool must_keep_pace_;
  bool is_blocked_ = false;
  std::uint64_t parked_ = 0;
};

/// Declares a backlog as a part of the state called `owner`.
std::size_t add_backlog_state(std::string_view owner, std::span<const KeyedInput> inputs);

}  // namespace tine::detail
