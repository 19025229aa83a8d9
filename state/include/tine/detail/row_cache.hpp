#pragma once

#include <boost/container/static_vector.hpp>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tine/detail/buffer.hpp"
#include "tine/detail/due_queue.hpp"
#include "tine/detail/hash_filter.hpp"
#include "tine/detail/huge_pages.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {

class ReadAhead;
class RowOrder;

struct RowKey {
  std::string_view key;
  /// stable_hash of the whole key.
  std::uint64_t hash = 0;
  Shard shard = 0;
};

/// The keys in [from, to) of a shard. An empty `to` is no bound.
struct RowRange {
  Shard shard = 0;
  std::string from;
  std::string to;
  /// If not empty: later scans are likely to go on towards this key, so a read may too.
  std::string reach;
  /// If not empty: every key in the range is of this family.
  std::string_view family;
};

struct CacheUse {
  // Since it was last asked: the rows that were wanted, and those of them read from the view.
  std::uint64_t loads = 0;
  std::uint64_t reads = 0;
  std::uint64_t bytes = 0;
  /// The cached rows that were due, and are left for a later batch.
  std::uint64_t due_rows = 0;
};

/// One thread's working copy of its shards of one state. It holds every row written since the last
/// revealed batch, and as many others as fit. When a batch fails, the whole cache is dropped.
class RowCache {
 public:
  /// For the shards in [first_shard, end_shard). Only an `ordered` cache can scan a range, and it
  /// gives rows that are due together in key order.
  RowCache(StateId state, bool ordered, std::uint32_t first_shard, std::uint32_t end_shard);
  RowCache(const RowCache&) = delete;
  RowCache& operator=(const RowCache&) = delete;
  ~RowCache();

  /// Keys that differ only in their last so many bytes are a *family*, which is named by the rest.
  /// Call it before the first `load`.
  void set_family_tail(std::size_t bytes) { family_tail_ = bytes; }
  /// Every key begins with an *owner* of this schema, and no scan leaves its owner. Order is then
  /// kept only among a few owners' rows, which is far cheaper. Call it before the first `load`.
  void set_owner(const Schema& owner);
  /// Starts to fetch these owners' rows into the processor's cache.
  void prefetch_owners(std::span<const std::string> owners);

  /// `view` is the newest revealed one, and lasts until `seal`.
  void begin(TxId txid, const View& view);
  /// Ends the batch, and appends its sections to `changes`.
  void seal(std::string& changes);

  /// Finds many rows at once, which hides the wait for memory and the disk.
  void load(std::span<const RowKey> keys, Row** rows);
  Row& load(std::string_view key, Shard shard);
  void load(std::span<const std::string> keys, Shard shard, std::vector<Row*>& rows);
  // These two spare a read. The second is for rows that are not due.
  Row& load_absent(std::string_view key, Shard shard);
  void erase_present(std::span<const std::string> keys, Shard shard);

  /// Whether the last batch read so many rows from the view that this one should `foresee` its
  /// keys.
  bool misses_often() const;
  /// Notes keys that this batch will load. Call `read_foreseen` before anything else: it reads
  /// those that are missing in the order of the disk, which is several times faster.
  void foresee(std::span<const RowKey> keys);
  /// `between_reads` may throw to give up on the batch.
  void read_foreseen(const std::function<void()>& between_reads);

  /// `value` may be the row's own.
  void put(Row& row, std::string_view value, Time due = kNotDue);
  void erase(Row& row);

  /// The row that is due first, if by `through`. Erase it or put it off before asking again.
  Row* next_due(Time through);

  /// Visits the rows in key order, and returns false as soon as `visit` does. That may write rows,
  /// but is not sure to meet those that it adds.
  bool scan(const RowRange& range, const std::function<bool(Row&)>& visit);
  /// Every row, in no order. `visit` may not use this cache.
  void for_each(const std::function<void(std::string_view key, std::string_view value)>& visit);

  std::size_t bytes() const;
  /// Once after each `seal`.
  CacheUse take_use();
  /// Drops little-used rows that the view holds too. Only between `begin` and the first `load`.
  void shrink_to(std::size_t limit);

 private:
  struct Slot {
    std::uint64_t hash = 0;
    Row* row = nullptr;
  };
  /// Rows whose slots are on their way from memory before the first is used.
  using Group = boost::container::static_vector<Slot, 16>;
  struct Dirty {
    Row* row;
    Time was_due;
    bool existed;
  };
  /// By their start, the ends of ranges that have no row outside the cache.
  using Covered = std::map<std::string, std::string, std::less<>>;

  std::size_t slot_of(std::string_view key, std::uint64_t hash) const;
  Row* create(const RowKey& key, std::size_t slot);
  void reserve(std::size_t more);
  /// The rows among which this key has its place.
  RowOrder& order_of(Shard shard, std::string_view key);
  void prefetch_order(const Row& row);
  /// Keeps the number of orders in step with that of slots.
  void split_orders();
  void remove(Row& row, std::uint64_t hash);
  void prefetch_slot(std::uint64_t hash) const;
  /// Those of `erased_` that the view lacks too.
  void forget_erased();
  void pack_by_age();
  bool is_revealed(const Row& row) const;
  std::size_t link_bytes() const;
  void destroy(Row* row) const;
  void assign(Row& row, std::string_view value, Time due);
  void mark_dirty(Row& row);
  void read(std::span<Row* const> rows);
  /// Brings in the next rows that are due in the shard of `first_uncached_`.
  void load_due();
  bool precedes_uncached(const Row& row) const;
  /// Evicting such a row would have it read again at once.
  bool is_about_to_fire(const Row& row) const {
    return row.due_ <= asked_through_ && precedes_uncached(row);
  }
  void note_uncached(const Row& row);
  void evict(Row& row, std::uint64_t hash, std::size_t limit);
  /// Whether the view may have a row with this `filter_hash` that is not here.
  bool may_be_stored(std::uint64_t hash) const {
    return !complete_ && (!evicted_ || evicted_->may_have(hash));
  }
  /// The hash by which `evicted_` knows a key: that of its family, if keys have one.
  std::uint64_t filter_hash(std::string_view key, std::uint64_t hash) const {
    return family_tail_ == 0 ? hash : stable_hash(key.substr(0, key.size() - family_tail_));
  }
  /// Without a read. A row that was not here gets `stored`, if given.
  Row& load_known(const RowKey& key, const StoredRow* stored);
  /// Where the covered range that holds `key` ends, or null.
  const std::string* covered_from(Shard shard, std::string_view key) const;
  /// Brings in up to `most` stored rows from `from` on. Returns the key before which the cache then
  /// has them all, which is empty for the shard's end.
  const std::string& cover(Shard shard, std::string_view from, std::string_view to,
                           std::size_t most);
  /// The same if the shard is being read in order, and else null.
  const std::string* cover_ahead(Shard shard, std::string_view from, std::size_t least);
  /// Leaves each shard only the range that it is reading ahead in.
  void drop_covered();
  /// Takes an evicted row out of that range.
  void uncover(const Row& row);

  const StateId state_;
  const bool ordered_;
  const std::uint32_t first_shard_;
  const View* view_ = nullptr;
  TxId txid_ = 0;
  /// Every row that exists is here, so a miss needs no read.
  bool complete_ = false;
  /// For a while after it was complete: the key or family of every row that has left since.
  std::optional<HashFilter> evicted_;
  std::size_t family_tail_ = 0;

  /// Open addressing with linear probing.
  Slots<Slot> slots_;
  std::size_t rows_ = 0;
  std::size_t row_bytes_ = 0;
  /// Every row, oldest first, and nulls where some have gone. Evicting in this order frees memory
  /// in runs, so that new rows lie together too.
  std::vector<Row*> by_age_;
  std::size_t clock_hand_ = 0;
  /// A new row has room for a value of this size.
  std::size_t latest_value_size_ = 0;

  /// The rows that exist, if it is ordered: by the hash of their owner, or else by shard.
  Slots<RowOrder> in_order_;
  const Schema* owner_ = nullptr;

  // These two are by shard.
  std::vector<ReadAhead> read_ahead_;
  std::vector<Covered> covered_;
  std::size_t covered_bytes_ = 0;

  /// Rows that have been created, and are still to be read from the view.
  std::vector<Row*> unread_;
  /// How many were read from it in this batch, and in the one before.
  std::size_t reads_ = 0;
  std::size_t reads_before_ = 0;
  std::size_t loads_ = 0;

  std::vector<Dirty> dirty_;
  /// Rows that were missed in this batch while the cache was complete.
  std::vector<Row*> missed_;
  std::size_t unwritten_misses_ = 0;
  /// They stay at least until that is revealed, since the view still has them and an eviction
  /// would send reads there. Then they are the first to go.
  std::vector<Row*> erased_;
  std::vector<Buffer> sections_;

  DueQueue due_;
  /// By shard: no row outside the cache is due before this.
  std::vector<DuePlace> uncached_due_;
  /// The index of the least of those.
  std::size_t first_uncached_ = 0;
  // Of the latest `next_due`.
  Time asked_through_ = Time::min();
  bool gave_due_ = false;
  /// The most rows of one shard to read before they are needed.
  std::size_t page_rows_ = 256;
  /// How often in a row the due rows were of one shard. Its pages may then be larger.
  std::size_t pages_of_shard_ = 0;
};

[[gnu::always_inline]] inline std::size_t RowCache::slot_of(std::string_view key,
                                                            std::uint64_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = hash & mask;; at = (at + 1) & mask) {
    const Slot& slot = slots_[at];
    if (slot.row == nullptr || (slot.hash == hash && same_key(slot.row->key(), key))) return at;
  }
}

}  // namespace tine::detail
