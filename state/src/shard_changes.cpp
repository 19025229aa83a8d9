#include "shard_changes.hpp"

#include <algorithm>
#include <array>
#include <boost/sort/pdqsort/pdqsort.hpp>

#include "tine/detail/overread.hpp"

namespace tine::detail {
namespace {

/// Longer than any change, which was checked against its section's end when it was first read.
constexpr std::size_t kUnbounded = std::size_t{1} << 32;

template <class Visit>
void for_each_change(std::string_view rows, Visit visit) {
  for (ByteReader in(rows); !in.done();) {
    const ChangeRef change = in.rest().data();
    __builtin_prefetch(change + 512);
    visit(change, read_change(in).row.key);
  }
}

__extension__ using Wide = unsigned __int128;

struct SortEntry {
  /// A key's first 15 bytes and then its size, up to 16. That settles most comparisons without a
  /// cache miss.
  Wide prefix;
  NetChange change;

  static constexpr std::size_t kLong = 16;

  static Wide prefix_of(std::string_view key) {
    std::array<std::uint64_t, 2> words{};
    const std::size_t size = std::min(key.size(), kLong - 1);
    if (size > 0 && may_overread(key.data(), sizeof words)) {
      std::memcpy(words.data(), key.data(), sizeof words);
    } else {
      std::memcpy(words.data(), key.data(), size);
    }
    const Wide bytes = Wide{__builtin_bswap64(words[0])} << 64 | __builtin_bswap64(words[1]);
    return (bytes & ~(~Wide{0} >> (8 * size))) | std::min(key.size(), kLong);
  }

  bool is_long() const { return static_cast<std::uint8_t>(prefix) == kLong; }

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
    const auto tag = static_cast<std::uint32_t>(stable_hash(key));
    const Wide prefix = SortEntry::prefix_of(key);
    std::size_t at = tag & (slots_.size() - 1);
    for (; slots_[at].entry != 0; at = (at + 1) & (slots_.size() - 1)) {
      if (slots_[at].tag != tag) continue;
      SortEntry& known = entries_[slots_[at].entry - 1];
      if (known.prefix != prefix || (known.is_long() && key_at(known.change.newest) != key))
        continue;
      known.change.newest = change;
      return;
    }
    entries_.push_back({prefix, {change, change}});
    slots_[at] = {tag, static_cast<std::uint32_t>(entries_.size())};
  }

  const std::vector<SortEntry>& sorted() {
    boost::sort::pdqsort_branchless(entries_.begin(), entries_.end());
    return entries_;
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

SortedChanges::const_iterator first_from(SortedChanges::const_iterator begin,
                                         SortedChanges::const_iterator end, std::string_view key) {
  return std::partition_point(begin, end,
                              [&](const NetChange& net) { return key_at(net.newest) < key; });
}

SortedChanges merged(const SortedChanges& older, const std::vector<SortEntry>& newer) {
  SortedChanges all;
  all.reserve(older.size() + newer.size());
  auto next = older.begin();
  for (const SortEntry& entry : newer) {
    NetChange net = entry.change;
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

std::uint8_t tag_of(std::uint64_t hash) { return static_cast<std::uint8_t>(hash >> 32); }

}  // namespace

std::string_view key_at(ChangeRef change) {
  return ByteReader(std::string_view(change, kUnbounded)).sized();
}

Change change_at(ChangeRef change) {
  ByteReader in(std::string_view(change, kUnbounded));
  return read_change(in);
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

std::size_t ShardChanges::place_of(std::string_view key, std::uint64_t hash) const {
  std::size_t at = hash & (index_.size() - 1);
  while (index_[at] != nullptr && (tags_[at] != tag_of(hash) || key_at(index_[at]) != key))
    at = (at + 1) & (index_.size() - 1);
  return at;
}

void ShardChanges::index_through(TxId txid) const {
  std::vector<Section> added = sections(indexed_through_, txid);
  std::size_t changes = 0;
  for (const Section& section : added)
    for_each_change(section.rows, [&](ChangeRef, std::string_view) { ++changes; });
  if (3 * (indexed_ + changes) > 2 * index_.size()) {
    // Reading the changes again in their order is faster than going to each from the old index.
    index_.assign(std::bit_ceil(3 * indexed_ + 3 * changes / 2 + 1), nullptr);
    tags_.resize(index_.size());
    indexed_ = 0;
    added = sections(0, txid);
  }
  for (const Section& section : added) {
    for_each_change(section.rows, [&](ChangeRef change, std::string_view key) {
      const std::uint64_t hash = stable_hash(key);
      const std::size_t at = place_of(key, hash);
      if (std::exchange(index_[at], change) == nullptr) ++indexed_;
      tags_[at] = tag_of(hash);
    });
  }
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
    const ChangeRef newest = index_.empty() ? nullptr : index_[place_of(key, stable_hash(key))];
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

  std::size_t bytes = 0;
  for (const Section& section : newer) bytes += section.rows.size();
  // A guess at the number of keys, since growing is slow.
  Coalescer coalescer(std::min<std::size_t>(bytes / 32, 1 << 16));
  for (const Section& section : newer) {
    for_each_change(section.rows,
                    [&](ChangeRef change, std::string_view key) { coalescer.add(change, key); });
  }
  auto all = std::make_shared<const SortedChanges>(merged(*older, coalescer.sorted()));
  if (const std::lock_guard lock(mutex_); keep && newer.back().txid > sorted_through_) {
    sorted_ = all;
    sorted_through_ = newer.back().txid;
  }
  return all;
}

}  // namespace tine::detail
