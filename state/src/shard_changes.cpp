#include "shard_changes.hpp"
#include "tine/detail/key_prefix.hpp"

#include <algorithm>
#include <array>
#include <boost/sort/pdqsort/pdqsort.hpp>

namespace tine::detail {
namespace {

struct SortEntry {
  KeyPrefix prefix;
  NetChange change;

  bool operator<(const SortEntry& other) const {
    if (prefix != other.prefix) [[likely]] {
      return prefix < other.prefix;
    }
    return key_at(change.newest) < key_at(other.change.newest);
  }
};

/// Keeps one entry per key.
class Coalescer {
 public:
  explicit Coalescer(std::size_t keys) : slots_(std::bit_ceil(2 * keys + 2)) {
    entries_.reserve(keys);
  }

  void add(ChangeRef change, std::string_view key) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const KeyPrefix prefix(key);
    const auto tag =
        static_cast<std::uint32_t>(prefix.is_long() ? stable_hash(key) : prefix.hash());
    std::size_t at = tag & (slots_.size() - 1);
    for (; slots_[at].entry != 0; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at].tag != tag) continue;
      SortEntry& known = entries_[slots_[at].entry - 1];
      if (known.prefix != prefix || (prefix.is_long() && key_at(known.change.newest) != key))
        continue;
      known.change.newest = change;
      return;
    }
    entries_.push_back({prefix, {change, change}});
    slots_[at] = {tag, static_cast<std::uint32_t>(entries_.size())};
  }

  SortedChanges sorted() {
    boost::sort::pdqsort_branchless(entries_.begin(), entries_.end());
    SortedChanges changes(entries_.size());
    std::ranges::transform(entries_, changes.begin(), &SortEntry::change);
    return changes;
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t entry = 0;  // counted from 1
  };

  void grow() {
    std::vector<Slot> grown(4 * slots_.size());
    for (const Slot& slot : slots_) {
      if (slot.entry == 0) continue;
      std::size_t at = slot.tag & (grown.size() - 1);
      while (grown[at].entry != 0) at = (at + 1) & (grown.size() - 1);
      grown[at] = slot;
    }
    slots_ = std::move(grown);
  }

  std::vector<Slot> slots_;
  std::vector<SortEntry> entries_;
};

SortedChanges merged(const SortedChanges& older, SortedChanges newer) {
  if (older.empty()) return newer;
  SortedChanges all;
  all.reserve(older.size() + newer.size());
  auto next = older.begin();
  for (NetChange net : newer) {
    if (next != older.end()) {
      const std::string_view key = key_at(net.newest);
      const auto stop = first_from(next, older.end(), key);
      all.insert(all.end(), next, stop);
      next = stop;
      if (next != older.end() && key_at(next->newest) == key) net.oldest = next++->oldest;
    }
    all.push_back(net);
  }
  all.insert(all.end(), next, older.end());
  return all;
}

/// The changes of queues and of due rows come in a few ascending runs. Nothing if these do not.
std::optional<SortedChanges> merged_runs(std::span<const std::string_view> sections) {
  constexpr std::size_t kMostRuns = 64;
  constexpr std::size_t kUsualRun = 256;
  std::size_t changes = 0;
  std::vector<SortedChanges> runs;
  std::string_view last;
  for (const std::string_view rows : sections) {
    for (ByteReader in(rows); !in.done();) {
      const ChangeRef change = in.rest().data();
      const std::string_view key = read_change(in).row.key;
      if (runs.empty() || key <= last) {
        if (runs.size() == std::min(4 + changes / kUsualRun, kMostRuns)) return std::nullopt;
        runs.emplace_back();
      }
      runs.back().push_back({change, change});
      last = key;
      ++changes;
    }
  }
  SortedChanges all;
  for (SortedChanges& run : runs) all = merged(all, std::move(run));
  return all;
}

SortedChanges coalesced(std::span<const std::string_view> sections) {
  if (std::optional<SortedChanges> all = merged_runs(sections)) return std::move(*all);
  std::size_t bytes = 0;
  for (const std::string_view rows : sections) bytes += rows.size();
  // A guess at the number of keys, since growing is slow.
  Coalescer coalescer(std::min<std::size_t>(bytes / 32, 1 << 16));
  for (const std::string_view rows : sections) {
    for_each_change(rows,
                    [&](ChangeRef change, std::string_view key) { coalescer.add(change, key); });
  }
  return coalescer.sorted();
}

}  // namespace

SortedChanges::const_iterator first_from(SortedChanges::const_iterator begin,
                                         SortedChanges::const_iterator end, std::string_view key) {
  const auto is_before = [&](const NetChange& net) { return key_at(net.newest) < key; };
  for (std::ptrdiff_t step = 1; begin != end; step *= 2) {
    const auto last = begin + (std::min(step, end - begin) - 1);
    if (!is_before(*last)) return std::partition_point(begin, last, is_before);
    begin = last + 1;
  }
  return end;
}

void ShardChanges::add(TxId txid, std::string_view rows) {
  const std::lock_guard lock(mutex_);
  sections_.push_back({txid, rows});
}

std::vector<ShardChanges::Section> ShardChanges::sections(TxId after, TxId through) const {
  const std::lock_guard lock(mutex_);
  return {std::ranges::upper_bound(sections_, after, {}, &Section::txid),
          std::ranges::upper_bound(sections_, through, {}, &Section::txid)};
}

void ShardChanges::index_through(TxId txid) const {
  // A failed allocation must leave the index as it was.
  std::vector<Section> added = sections(indexed_through_, txid);
  std::size_t changes = 0;
  for (const Section& section : added)
    for_each_change(section.rows, [&](ChangeRef, std::string_view) { ++changes; });
  if (!index_.has_room(changes)) {
    added = sections(0, txid);
    index_.grow(changes);
  }
  for (const Section& section : added) index_.add(section.rows);
  indexed_through_ = txid;
}

void ShardChanges::due_keys(TxId txid, const DueKey& from, std::size_t most,
                            std::vector<DueKey>& found) const {
  using Entry = std::pair<Time, ChangeRef>;
  const auto key_of = [](const Entry& entry) { return DueKey(entry.first, key_at(entry.second)); };
  const auto sooner = [](const Entry& left, const Entry& right) {
    if (left.first != right.first) return left.first < right.first;
    return key_at(left.second) < key_at(right.second);
  };
  const std::lock_guard lock(index_mutex_);
  if (txid > by_due_through_) {
    const auto known = std::ssize(by_due_);
    for (const Section& section : sections(std::exchange(by_due_through_, txid), txid)) {
      for (ByteReader in(section.rows); !in.done();) {
        const ChangeRef at = in.rest().data();
        const Change change = read_change(in);
        if (change.row.due != kNotDue && change.row.due != change.was_due)
          by_due_.emplace_back(change.row.due, at);
      }
    }
    boost::sort::pdqsort(by_due_.begin() + known, by_due_.end(), sooner);
    std::inplace_merge(by_due_.begin(), by_due_.begin() + known, by_due_.end(), sooner);
  }
  const std::size_t first = found.size();
  for (auto at = std::ranges::lower_bound(by_due_, from, {}, key_of);
       at != by_due_.end() && found.size() < first + most; ++at) {
    if (found.size() == first || found.back() != key_of(*at)) found.push_back(key_of(*at));
  }
}

ChangeRef ShardChanges::find(TxId txid, std::string_view key) const {
  {
    const std::lock_guard lock(index_mutex_);
    if (txid > indexed_through_) index_through(txid);
    const ChangeRef newest = index_.find(key);
    if (newest == nullptr || txid == indexed_through_) return newest;
    const auto holds_it = [&](const Section& section) {
      return std::less_equal()(section.rows.begin(), newest) &&
             std::less()(newest, section.rows.end());
    };
    if (std::ranges::none_of(sections(txid, indexed_through_), holds_it)) return newest;
  }
  // The index has moved past this reader's txid, and so has the key.
  const auto all = sorted(txid, true);
  const auto found = first_from(all->begin(), all->end(), key);
  return found != all->end() && key_at(found->newest) == key ? found->newest : nullptr;
}

std::shared_ptr<const SortedChanges> ShardChanges::sorted(TxId txid, bool keep) const {
  static const auto kNone = std::make_shared<const SortedChanges>();
  std::shared_ptr<const SortedChanges> older = kNone;
  TxId older_through = 0;
  if (const std::lock_guard lock(mutex_); sorted_ && sorted_through_ <= txid) {
    older = sorted_;
    older_through = sorted_through_;
  }
  const std::vector<Section> newer = sections(older_through, txid);
  if (newer.empty()) return older;

  std::vector<std::string_view> rows(newer.size());
  std::ranges::transform(newer, rows.begin(), &Section::rows);
  auto all = std::make_shared<const SortedChanges>(merged(*older, coalesced(rows)));
  if (const std::lock_guard lock(mutex_); keep && newer.back().txid > sorted_through_) {
    sorted_ = all;
    sorted_through_ = newer.back().txid;
  }
  return all;
}

}  // namespace tine::detail
