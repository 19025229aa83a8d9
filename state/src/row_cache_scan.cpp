// The part of RowCache that goes through rows without knowing their keys.
#include <boost/container/small_vector.hpp>

#include "tine/detail/row_cache.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kFirstPageRows = 16;
constexpr std::size_t kMostPageRows = 512;
constexpr std::size_t kCoveredRangeBytes = 128;

/// Of two ends of ranges, where an empty one is no bound.
bool ends_before(std::string_view left, std::string_view right) {
  return !left.empty() && (right.empty() || left < right);
}

}  // namespace

std::string RowCache::cover(Shard shard, const std::string& from, std::string_view to,
                            std::size_t most) {
  auto next = covered_.upper_bound({shard, from});
  std::string* extended = nullptr;
  if (next != covered_.begin() && std::prev(next)->first.first == shard) {
    std::string& end = std::prev(next)->second;
    if (end.empty() || from < end) return end;
    if (from == end) extended = &end;
  }

  std::string end(to);
  const auto cursor = view_->scan(state_, shard, from, to);
  while (const StoredRow* stored = cursor->next()) {
    if (most-- == 0) {
      end = stored->key;
      break;
    }
    reserve(1);
    const std::uint64_t hash = stable_hash(stored->key);
    const std::size_t slot = slot_of(stored->key, hash);
    if (slots_[slot].row != nullptr) continue;
    assign(*create({stored->key, hash, shard}, slot), stored->value, stored->due);
  }

  for (; next != covered_.end() && next->first.first == shard &&
         (end.empty() || next->first.second <= end);
       next = covered_.erase(next)) {
    if (ends_before(end, next->second)) end = next->second;
  }
  if (extended != nullptr) return *extended = end;
  covered_bytes_ += kCoveredRangeBytes + from.size() + end.size();
  return covered_.emplace_hint(next, std::pair(shard, from), end)->second;
}

bool RowCache::scan(const RowRange& range, const std::function<bool(Row&)>& visit) {
  if (!range.to.empty() && range.to <= range.from) return true;
  const bool reads = range.family.empty() ? !complete_ : may_be_stored(stable_hash(range.family));
  std::string from = range.from;
  boost::container::small_vector<Row*, kFirstPageRows> page;
  for (std::size_t most = kFirstPageRows;; most = std::min(2 * most, kMostPageRows)) {
    std::string covered;
    if (reads)
      covered = cover(range.shard, from, range.reach.empty() ? range.to : range.reach, most);
    const bool has_all = !ends_before(covered, range.to);
    const std::string_view to = has_all ? range.to : covered;

    page.clear();
    for (auto at = in_order_.lower_bound(KeyOrder::Place{range.shard, from});
         at != in_order_.end() && page.size() < most; ++at) {
      if ((*at)->shard_ != range.shard || (!to.empty() && (*at)->key() >= to)) break;
      page.push_back(*at);
    }
    for (Row* const row : page) {
      row->used_ = true;
      if (row->exists_ && !visit(*row)) return false;
    }
    if (page.size() < most && has_all) return true;
    from = page.size() < most ? covered : std::string(page.back()->key()) + '\0';
    if (!range.to.empty() && range.to <= from) return true;
  }
}

void RowCache::for_each(const std::function<void(std::string_view, std::string_view)>& visit) {
  for (const Slot& slot : slots_) {
    if (slot.row != nullptr && slot.row->exists_) visit(slot.row->key(), slot.row->value());
  }
  if (complete_) return;
  for (std::size_t index = 0; index < sections_.size(); ++index) {
    const auto cursor = view_->scan(state_, static_cast<Shard>(first_shard_ + index), {}, {});
    while (const StoredRow* stored = cursor->next()) {
      if (slots_[slot_of(stored->key, stable_hash(stored->key))].row != nullptr) continue;
      visit(stored->key, stored->value);
    }
  }
}

}  // namespace tine::detail
