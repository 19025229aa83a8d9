// The part of RowCache that brings back evicted rows when they fall due.
#include <algorithm>
#include <utility>

#include "tine/detail/row_cache.hpp"

namespace tine::detail {

bool RowCache::precedes_uncached(const Row& row) const {
  const DuePlace& uncached = uncached_due_[row.shard_ - first_shard_];
  return row.due_ < uncached.due || (row.due_ == uncached.due && row.key() < uncached.key);
}

void RowCache::note_uncached(const Row& row) {
  if (!precedes_uncached(row)) return;
  const std::size_t index = row.shard_ - first_shard_;
  DuePlace& uncached = uncached_due_[index];
  uncached = {row.due_, std::string(row.key())};
  if (uncached < uncached_due_[first_uncached_]) first_uncached_ = index;
}

void RowCache::load_due() {
  const std::size_t index = first_uncached_;
  const auto shard = static_cast<Shard>(first_shard_ + index);
  std::vector<std::string> keys;
  const std::size_t most = page_rows_ * std::min(1 + pages_of_shard_, sections_.size() / 8 + 1);
  uncached_due_[index] = view_->due_keys(state_, shard, uncached_due_[index], most, keys);
  first_uncached_ = std::ranges::min_element(uncached_due_) - uncached_due_.begin();
  pages_of_shard_ = first_uncached_ == index ? pages_of_shard_ + 1 : 0;
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
  // A key may be stale. Loading it finds the row as it is now.
  std::vector<Row*> rows;
  load(keys, shard, rows);
}

Row* RowCache::next_due(Time through) {
  asked_through_ = std::min(through, kNotDue - Duration(1));
  gave_due_ = true;
  for (const Row* const soon : due_.runners_up()) {
    if (soon != nullptr) prefetch_order(*soon);
  }
  for (; !uncached_due_.empty(); load_due()) {
    const DuePlace& uncached = uncached_due_[first_uncached_];
    if (uncached.due == kNotDue || uncached.due > through) break;
    Row* const first = due_.first(uncached.due);
    if (first == nullptr) continue;
    if (first->due_ < uncached.due || !ordered_ || first->key() < uncached.key) return first;
  }
  Row* const first = due_.first(through);
  gave_due_ = first != nullptr;
  return first;
}

}  // namespace tine::detail
