#include "tine/detail/due_queue.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace tine::detail {

bool DueQueue::sooner(const Ranked& left, const Ranked& right) {
  if (left.due != right.due) return left.due < right.due;
  if (left.key != right.key) return left.key < right.key;
  return left.key.is_long() && left.row->key() < right.row->key();
}

/// Fills the hole at `index` of the heap with `entry`, moving it up or down as far as it must go.
void DueQueue::sift(Ranked entry, std::size_t index) {
  const auto place = [&](const Ranked& moved, std::size_t next_hole) {
    soon_[index] = moved;
    moved.row->due_index_ = static_cast<std::uint32_t>(std::exchange(index, next_hole));
  };
  while (index > 0 && sooner(entry, soon_[(index - 1) / 2]))
    place(soon_[(index - 1) / 2], (index - 1) / 2);
  for (std::size_t child = 2 * index + 1; child < soon_.size(); child = 2 * index + 1) {
    if (child + 1 < soon_.size() && sooner(soon_[child + 1], soon_[child])) ++child;
    if (!sooner(soon_[child], entry)) break;
    place(soon_[child], child);
  }
  place(entry, 0);
}

void DueQueue::add(Entry entry) {
  if (entry.due <= soon_through_) {
    soon_.push_back({entry, by_key_ ? KeyPrefix(entry.row->key()) : KeyPrefix()});
    return sift(soon_.back(), soon_.size() - 1);
  }
  entry.row->due_index_ = static_cast<std::uint32_t>(later_.size());
  later_.push_back(entry);
  later_from_ = std::min(later_from_, entry.due);
}

void DueQueue::remove_later(std::size_t index) {
  later_[index] = later_.back();
  later_[index].row->due_index_ = static_cast<std::uint32_t>(index);
  later_.pop_back();
}

void DueQueue::set(Row& row, Time due) {
  const Time was = std::exchange(row.due_, due);
  if (was == due) return;
  if (was <= soon_through_) {
    const Ranked last = soon_.back();
    soon_.pop_back();
    if (last.row != &row) sift(last, row.due_index_);
  } else if (was != kNotDue && due > was && due != kNotDue) {
    later_[row.due_index_].due = due;
    return;
  } else if (was != kNotDue) {
    remove_later(row.due_index_);
  }
  if (due != kNotDue) add({due, &row});
}

void DueQueue::divide() {
  soon_through_ = Time::min();
  for (const Entry& entry : std::exchange(soon_, {})) add(entry);
  if (!later_.empty()) {
    std::array<Time, 128> sample;
    for (std::size_t at = 0; at < sample.size(); ++at)
      sample[at] = later_[at * later_.size() / sample.size()].due;
    const auto chosen = sample.begin() + sample.size() / (later_.size() < 1024 ? 2 : 16);
    std::ranges::nth_element(sample, chosen);
    soon_through_ = *chosen;
  }
  later_from_ = kNotDue;
  for (std::size_t at = 0; at < later_.size();) {
    const Entry entry = later_[at];
    if (entry.due > soon_through_) {
      later_from_ = std::min(later_from_, entry.due);
      ++at;
    } else {
      remove_later(at);
      add(entry);
    }
  }
  most_soon_ = 4 * soon_.size() + later_.size() + 4096;
}

std::size_t DueQueue::count(Time through) const {
  const auto is_due = [&](const Entry& entry) { return entry.due <= through; };
  return static_cast<std::size_t>(std::ranges::count_if(soon_, is_due) +
                                  std::ranges::count_if(later_, is_due));
}

std::array<const Row*, 2> DueQueue::runners_up() const {
  return {soon_.size() > 1 ? soon_[1].row : nullptr, soon_.size() > 2 ? soon_[2].row : nullptr};
}

Row* DueQueue::first(Time through) {
  if (soon_.empty() ? !later_.empty() && later_from_ <= through : soon_.size() > most_soon_)
    divide();
  // Their turn is near.
  for (std::size_t at = 3; at < std::min<std::size_t>(soon_.size(), 7); ++at) {
    __builtin_prefetch(soon_[at].row);
    __builtin_prefetch(soon_[at].row + 1);
  }
  return !soon_.empty() && soon_.front().due <= through ? soon_.front().row : nullptr;
}

}  // namespace tine::detail
