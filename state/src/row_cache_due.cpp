// The part of RowCache that keeps rows in the order in which they fall due.
#include <algorithm>
#include <utility>

#include "tine/detail/row_cache.hpp"

namespace tine::detail {

bool RowCache::sooner(const Row* left, const Row* right) const {
  if (left->due_ != right->due_) return left->due_ < right->due_;
  return ordered_ && left->key() < right->key();
}

/// Fills the hole at `index` of the heap with `row`, moving it up or down as far as it must go.
void RowCache::sift(Row* row, std::size_t index) {
  const auto move_to = [&](std::size_t next) {
    heap_[index] = heap_[next];
    heap_[index]->heap_index_ = static_cast<std::uint32_t>(index);
    index = next;
  };
  while (index > 0 && sooner(row, heap_[(index - 1) / 2])) move_to((index - 1) / 2);
  for (std::size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && sooner(heap_[child + 1], heap_[child])) ++child;
    if (!sooner(heap_[child], row)) break;
    move_to(child);
  }
  heap_[index] = row;
  row->heap_index_ = static_cast<std::uint32_t>(index);
}

void RowCache::set_due(Row& row, Time due) {
  const Time was = std::exchange(row.due_, due);
  if (was == due) return;
  if (was == kNotDue) {
    heap_.push_back(&row);
    sift(&row, heap_.size() - 1);
  } else if (due != kNotDue) {
    sift(&row, row.heap_index_);
  } else {
    Row* const last = heap_.back();
    heap_.pop_back();
    if (last != &row) sift(last, row.heap_index_);
  }
}

void RowCache::note_uncached(const Row& row) {
  const std::size_t index = row.shard_ - first_shard_;
  DuePlace& uncached = uncached_due_[index];
  if (row.due_ > uncached.due || (row.due_ == uncached.due && row.key() >= uncached.key)) return;
  uncached = {row.due_, std::string(row.key())};
  if (uncached < uncached_due_[first_uncached_]) first_uncached_ = index;
}

void RowCache::load_due() {
  const auto shard = static_cast<Shard>(first_shard_ + first_uncached_);
  std::vector<std::string> keys;
  DuePlace& uncached = uncached_due_[first_uncached_];
  uncached = view_->due_keys(state_, shard, uncached, keys);
  first_uncached_ = std::ranges::min_element(uncached_due_) - uncached_due_.begin();
  std::ranges::sort(keys);
  // A key may be stale. Loading it finds the row as it is now.
  std::vector<Row*> rows;
  load(keys, shard, rows);
}

Row* RowCache::next_due(Time through) {
  for (; !uncached_due_.empty(); load_due()) {
    const DuePlace& uncached = uncached_due_[first_uncached_];
    if (uncached.due == kNotDue || uncached.due > through) break;
    if (heap_.empty()) continue;
    const Row& first = *heap_.front();
    if (first.due_ < uncached.due) break;
    if (first.due_ == uncached.due && (!ordered_ || first.key() < uncached.key)) break;
  }
  return !heap_.empty() && heap_.front()->due_ <= through ? heap_.front() : nullptr;
}

}  // namespace tine::detail
