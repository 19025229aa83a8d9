#pragma once

#include <chrono>

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// What is left of a FiringBudget. Its time begins with the first unit of work, which it always
/// allows, so that every batch makes progress.
class Budget {
 public:
  explicit Budget(Context& context) : context_(&context) {}
  static Budget endless(Context& context);

  /// Counts a row that is read and written. `bytes` are those of its key and value.
  void spend(std::size_t bytes);
  /// By memory alone.
  bool is_full() const;
  /// By memory or time.
  bool is_spent();

 private:
  Context* context_;
  bool is_endless_ = false;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  std::size_t next_look_ = 0;
  bool is_spent_ = false;
  // Both are set at the first row.
  std::size_t byte_limit_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

/// The one way in which an operator fires: it gives a state's due rows in order of time, while the
/// budget lasts. Those that are left go on in the next batches, and hold back the watermark of the
/// operator's output.
class DueRows {
 public:
  /// The rows that are due `grace` before the operator's watermark.
  static DueRows by_watermark(Operator& owner, RowCache& rows, Duration grace);
  static DueRows by_clock(Operator& owner, RowCache& rows, Time through);

  /// Null at the end, or once the budget is spent. Erase the row or put it off before asking again.
  Row* next();
  /// Call it last. Returns whether no row is left.
  bool finish();

  Budget budget;

 private:
  DueRows(Operator& owner, RowCache& rows, Time through, std::optional<Duration> grace)
      : budget(owner.context()), owner_(owner), rows_(rows), through_(through), grace_(grace) {}

  Operator& owner_;
  RowCache& rows_;
  Time through_;
  /// Empty if the rows' times are not event times.
  std::optional<Duration> grace_;
  std::pair<const Row*, Time> last_;
};

}  // namespace tine::detail
