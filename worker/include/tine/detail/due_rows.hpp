#pragma once

#include <chrono>

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// The one way in which an operator fires: it gives a state's due rows in order of time.
class DueRows {
 public:
  /// The rows that are due `grace` before the node's watermark, while the batch's budget lasts.
  /// Those that are left go on in the next batches, and hold back the watermark of the node's
  /// output.
  static DueRows by_watermark(Context& context, std::size_t node, RowCache& rows, Duration grace);
  /// All of them, since no watermark would keep a record from overtaking one that was left.
  static DueRows by_clock(Context& context, std::size_t node, RowCache& rows, Time through);

  /// Null at the end, or once the budget is spent. Erase the row or put it off before asking again.
  Row* next();
  void lift_budget() { is_bounded_ = false; }

 private:
  DueRows(Context& context, std::size_t node, RowCache& rows, Time through, Duration grace)
      : context_(context), node_(node), rows_(rows), through_(through), grace_(grace) {}

  bool is_spent();

  Context& context_;
  std::size_t node_;
  RowCache& rows_;
  Time through_;
  Duration grace_;

  bool is_bounded_ = true;
  std::pair<const Row*, Time> last_;
  std::size_t given_ = 0;
  std::size_t given_bytes_ = 0;
  // Both are set at the first row.
  std::size_t byte_limit_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace tine::detail
