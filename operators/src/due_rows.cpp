#include "tine/detail/due_rows.hpp"

namespace tine::detail {
namespace {

/// What a row takes beyond its key and value, in the cache and in the delta.
constexpr std::size_t kFiredRowBytes = 96;
constexpr std::size_t kRowsBetweenLooks = 16;

}  // namespace

Budget Budget::endless(Context& context) {
  Budget budget(context);
  budget.is_endless_ = true;
  return budget;
}

void Budget::spend(std::size_t bytes) {
  if (is_endless_) return;
  if (rows_++ == 0) {
    // Work that keeps pace with the batch's input is done in that batch, where its rows are at
    // hand.
    byte_limit_ = 3 * context_->batch_bytes() + context_->firing.bytes;
    deadline_ = std::chrono::steady_clock::now() + context_->firing.time;
  }
  bytes_ += kFiredRowBytes + bytes;
}

bool Budget::is_full() const {
  return rows_ > 0 && (rows_ >= context_->firing.rows || bytes_ >= byte_limit_);
}

bool Budget::is_spent() {
  if (rows_ == 0 || is_spent_) return is_spent_;
  if (is_full()) return true;
  if (rows_ < next_look_) return false;
  next_look_ = rows_ + kRowsBetweenLooks;
  return is_spent_ = bytes_ + context_->batch_bytes() >= byte_limit_ ||
                     std::chrono::steady_clock::now() >= deadline_;
}

DueRows DueRows::by_watermark(Operator& owner, RowCache& rows, Duration grace) {
  return {owner, rows, shifted(owner.context().watermark(owner.node_id()), -grace), grace};
}

DueRows DueRows::by_clock(Operator& owner, RowCache& rows, Time through) {
  return {owner, rows, through, std::nullopt};
}

Row* DueRows::next() {
  Row* const row = rows_.next_due(through_);
  if (row == nullptr) return nullptr;
  // A timer that sets itself for its own time must meet the batch timeout, not commit for ever.
  if (last_ == std::pair<const Row*, Time>(row, row->due())) return row;
  if (budget.is_spent()) return nullptr;
  last_ = {row, row->due()};
  budget.spend(row->key().size() + row->value().size());
  return row;
}

bool DueRows::finish() {
  const Row* const left = rows_.next_due(through_);
  if (left == nullptr) return true;
  owner_.context().leave_unfinished(
      owner_.node_id(), grace_ ? shifted(left->due(), *grace_ - Duration(1)) : Time::min());
  return false;
}

}  // namespace tine::detail
