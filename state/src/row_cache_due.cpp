// The part of RowCache that brings back evicted rows when they fall due.
#include <algorithm>
#include <utility>

#include "tine/detail/row_cache.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kFirstDuePage = 256;
constexpr std::size_t kLargestDuePage = 2048;

}  // namespace

void RowCache::note_uncached(const Row& row) {
  const std::size_t index = row.shard_ - first_shard_;
  DuePlace& uncached = uncached_due_[index];
  if (row.due_ > uncached.due || (row.due_ == uncached.due && row.key() >= uncached.key)) return;
  uncached = {row.due_, std::string(row.key())};
  if (uncached < uncached_due_[first_uncached_]) first_uncached_ = index;
}

void RowCache::load_due() {
  const std::size_t index = first_uncached_;
  const auto shard = static_cast<Shard>(first_shard_ + index);
  std::vector<std::string> keys;
  due_page_ = std::clamp(due_page_, kFirstDuePage, kLargestDuePage);
  uncached_due_[index] = view_->due_keys(state_, shard, uncached_due_[index], due_page_, keys);
  first_uncached_ = std::ranges::min_element(uncached_due_) - uncached_due_.begin();
  due_page_ = first_uncached_ == index ? 2 * due_page_ : 0;
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
  // A key may be stale. Loading it finds the row as it is now.
  std::vector<Row*> rows;
  load(keys, shard, rows);
}

Row* RowCache::next_due(Time through) {
  for (; !uncached_due_.empty(); load_due()) {
    const DuePlace& uncached = uncached_due_[first_uncached_];
    if (uncached.due == kNotDue || uncached.due > through) break;
    Row* const first = due_.first(uncached.due);
    if (first == nullptr) continue;
    if (first->due_ < uncached.due || !ordered_ || first->key() < uncached.key) return first;
  }
  return due_.first(through);
}

}  // namespace tine::detail
