// The part of RowCache that goes through rows without knowing their keys.
#include <boost/container/small_vector.hpp>
#include <utility>

#include "read_ahead.hpp"
#include "row_order.hpp"
#include "tine/detail/row_cache.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kFirstScannedRows = 16;
constexpr std::size_t kMostScannedRows = 512;
constexpr std::size_t kMostPageBytes = std::size_t{256} << 10;
constexpr std::size_t kCoveredRangeBytes = 128;
constexpr std::size_t kCopiedRows = 16;
constexpr std::size_t kMostCopiedBytes = 1024;

/// A stored row whose key and value lie in a buffer, since a cursor's last only until it moves.
struct CopiedRow {
  std::uint64_t hash;
  Time due;
  std::size_t start;
  std::size_t key_size;
  std::size_t value_size;

  StoredRow in(std::string_view buffer) const {
    return {buffer.substr(start, key_size), buffer.substr(start + key_size, value_size), due};
  }
};

/// Of two ends of ranges, where an empty one is no bound.
bool ends_before(std::string_view left, std::string_view right) {
  return !left.empty() && (right.empty() || left < right);
}

}  // namespace

const std::string* RowCache::covered_from(Shard shard, std::string_view key) const {
  const Covered& ranges = covered_[shard - first_shard_];
  const auto next = ranges.upper_bound(key);
  if (next == ranges.begin()) return nullptr;
  const std::string& end = std::prev(next)->second;
  return end.empty() || key < end ? &end : nullptr;
}

const std::string& RowCache::cover(Shard shard, std::string_view from, std::string_view to,
                                   std::size_t most) {
  std::string end(to);
  // Rows come in a group at a time, so that they wait for memory together.
  std::string copies;
  boost::container::static_vector<CopiedRow, kCopiedRows> group;
  const auto load_group = [&] {
    for (const CopiedRow& row : group) {
      if (ordered_) order_of(shard, row.in(copies).key).prefetch_rows();
    }
    for (const CopiedRow& row : group) {
      const StoredRow stored = row.in(copies);
      load_known({stored.key, row.hash, shard}, &stored);
    }
    group.clear();
    copies.clear();
  };
  const auto cursor = view_->scan(state_, shard, from, to);
  for (std::size_t bytes = 0; const StoredRow* stored = cursor->next();) {
    if (most-- == 0 || bytes > kMostPageBytes) {
      end = stored->key;
      break;
    }
    const std::size_t size = stored->key.size() + stored->value.size();
    const std::uint64_t hash = stable_hash(stored->key);
    bytes += size;
    if (size > kMostCopiedBytes) {
      load_known({stored->key, hash, shard}, stored);
      continue;
    }
    prefetch_slot(hash);
    if (ordered_) __builtin_prefetch(&order_of(shard, stored->key));
    group.push_back({hash, stored->due, copies.size(), stored->key.size(), stored->value.size()});
    copies.append(stored->key).append(stored->value);
    if (group.size() == kCopiedRows) load_group();
  }
  load_group();

  Covered& ranges = covered_[shard - first_shard_];
  auto next = ranges.upper_bound(from);
  for (; next != ranges.end() && (end.empty() || next->first <= end); next = ranges.erase(next)) {
    if (ends_before(end, next->second)) end = next->second;
  }
  if (next != ranges.begin() && std::prev(next)->second == from)
    return std::prev(next)->second = end;
  covered_bytes_ += kCoveredRangeBytes + from.size() + end.size();
  return ranges.emplace_hint(next, from, end)->second;
}

const std::string* RowCache::cover_ahead(Shard shard, std::string_view from, std::size_t least) {
  ReadAhead& ahead = read_ahead_[shard - first_shard_];
  const std::size_t rows = ahead.rows_from(from, page_rows_);
  if (rows == 0) return nullptr;
  const auto began = std::chrono::steady_clock::now();
  const std::string& end = cover(shard, from, {}, std::max(rows, least));
  ahead.note_time(std::chrono::steady_clock::now() - began);
  return &end;
}

void RowCache::drop_covered() {
  covered_bytes_ = 0;
  for (std::size_t index = 0; index < covered_.size(); ++index) {
    Covered ranges = std::exchange(covered_[index], {});
    const std::string* const place = read_ahead_[index].place();
    const auto next = place != nullptr ? ranges.upper_bound(*place) : ranges.begin();
    if (next != ranges.begin()) covered_[index].insert(ranges.extract(std::prev(next)));
  }
}

void RowCache::uncover(const Row& row) {
  Covered& ranges = covered_[row.shard_ - first_shard_];
  if (ranges.empty() || row.key() < ranges.begin()->first) return;
  if (!ranges.begin()->second.empty() && row.key() >= ranges.begin()->second) return;
  auto range = ranges.extract(ranges.begin());
  range.key().assign(row.key()).push_back('\0');
  if (range.key() != range.mapped()) ranges.insert(std::move(range));
}

bool RowCache::scan(const RowRange& range, const std::function<bool(Row&)>& visit) {
  if (!range.to.empty() && range.to <= range.from) return true;
  const bool reads = range.family.empty() ? !complete_ : may_be_stored(stable_hash(range.family));
  read_ahead_[range.shard - first_shard_].note_use();
  std::string from = range.from;
  boost::container::small_vector<Row*, kFirstScannedRows> page;
  for (std::size_t most = kFirstScannedRows;; most = std::min(2 * most, kMostScannedRows)) {
    std::string covered;
    if (reads) {
      const std::string* end = covered_from(range.shard, from);
      if (end == nullptr) end = cover_ahead(range.shard, from, most);
      const std::string_view reach = range.reach.empty() ? range.to : range.reach;
      covered = end != nullptr ? *end : cover(range.shard, from, reach, most);
    }
    const bool has_all = !ends_before(covered, range.to);
    const std::string_view to = has_all ? range.to : covered;

    page.clear();
    RowOrder& rows = order_of(range.shard, range.from);
    for (auto at = rows.first_from(from); at != rows.end() && page.size() < most; ++at) {
      if (!to.empty() && at->row().key() >= to) break;
      page.push_back(&at->row());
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
  for (const Row* const row : by_age_) {
    if (row != nullptr && row->exists_) visit(row->key(), row->value());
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
