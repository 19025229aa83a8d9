#include "tine/detail/due_rows.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

/// What a fired row takes beyond its key and value, in the cache and in the delta.
constexpr std::size_t kFiredRowBytes = 96;
constexpr std::size_t kRowsBetweenLooks = 16;

}  // namespace

DueRows DueRows::by_watermark(Context& context, std::size_t node, RowCache& rows, Duration grace) {
  return {context, node, rows, shifted(context.watermark(node), -grace), grace};
}

DueRows DueRows::by_clock(Context& context, std::size_t node, RowCache& rows, Time through) {
  DueRows all(context, node, rows, through, Duration(0));
  all.lift_budget();
  return all;
}

Row* DueRows::next() {
  Row* const row = rows_.next_due(through_);
  if (row == nullptr || !is_bounded_) return row;
  // A timer that sets itself for its own time must meet the batch timeout, not commit for ever.
  if (std::exchange(last_, {row, row->due()}) == std::pair<const Row*, Time>(row, row->due()))
    return row;
  if (is_spent()) {
    context_.leave_unfinished(node_, shifted(row->due(), grace_ - Duration(1)));
    return nullptr;
  }
  ++given_;
  given_bytes_ += kFiredRowBytes + row->key().size() + row->value().size();
  return row;
}

bool DueRows::is_spent() {
  const FiringBudget& budget = context_.firing;
  if (given_ == 0) {
    // Work that keeps pace with the batch's input is done in that batch, where its rows are at
    // hand.
    const auto now = std::chrono::steady_clock::now();
    byte_limit_ = 3 * context_.batch_bytes() + budget.bytes;
    deadline_ = now + budget.time;
    return false;
  }
  if (given_ >= budget.rows || given_bytes_ >= byte_limit_) return true;
  return given_ % kRowsBetweenLooks == 0 && (given_bytes_ + context_.batch_bytes() >= byte_limit_ ||
                                             std::chrono::steady_clock::now() >= deadline_);
}

}  // namespace tine::detail
