#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "tine/detail/buffer.hpp"
#include "tine/detail/hash_filter.hpp"
#include "tine/detail/huge_pages.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {

/// One key of a state, whether or not it has a value. It stays in place until its batch ends.
class Row {
 public:
  std::string_view key() const { return {bytes(), key_size_}; }
  Shard shard() const { return shard_; }
  bool exists() const { return exists_; }
  /// Valid until the row is next written.
  std::string_view value() const { return {value_bytes(), value_size_}; }
  Time due() const { return due_; }

  /// The operator's own, to find its working copy of the row. It must leave it 0 after a batch.
  std::uint32_t note = 0;

 private:
  friend class RowCache;

  // The key follows the row in memory. After it comes the value or, once the value has outgrown
  // that room, a pointer to it.
  char* bytes() const { return const_cast<char*>(reinterpret_cast<const char*>(this + 1)); }
  char* value_bytes() const {
    char* value = bytes() + key_size_;
    if (spilled_) std::memcpy(&value, bytes() + key_size_, sizeof(char*));
    return value;
  }

  /// The low bits of the last txid that wrote it.
  std::uint32_t written_ = 0;
  Time due_ = kNotDue;
  std::uint32_t key_size_ = 0;
  std::uint32_t value_size_ = 0;
  std::uint32_t capacity_ = 0;
  std::uint32_t allocated_ = 0;
  std::uint32_t heap_index_ = 0;
  Shard shard_ = 0;
  bool exists_ : 1 = false;
  bool spilled_ : 1 = false;
  bool dirty_ : 1 = false;
  bool used_ : 1 = false;
  /// It is in its cache's `erased_`.
  bool listed_ : 1 = false;
  /// `foresee` brought it in, so its first `load` is no sign of use.
  bool foreseen_ : 1 = false;
};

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

  /// `view` is the newest revealed one, and lasts until `seal`.
  void begin(TxId txid, const View& view);
  /// Ends the batch, and appends its sections to `changes`.
  void seal(std::string& changes);

  /// Finds many rows at once, which hides the wait for memory and the disk.
  void load(std::span<const RowKey> keys, Row** rows);
  Row& load(std::string_view key, Shard shard);
  void load(std::span<const std::string> keys, Shard shard, std::vector<Row*>& rows);
  // These two spare a read. The second is for a row that is not due.
  Row& load_absent(std::string_view key, Shard shard);
  void erase_present(std::string_view key, Shard shard);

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
  /// Drops little-used rows that the view holds too. Only between `begin` and the first `load`.
  void shrink_to(std::size_t limit);

 private:
  struct Slot {
    std::uint64_t hash = 0;
    Row* row = nullptr;
  };
  struct Dirty {
    Row* row;
    Time was_due;
    bool existed;
  };
  struct KeyOrder {
    using is_transparent = void;
    using Place = std::pair<Shard, std::string_view>;
    static Place place(const Row* row) { return {row->shard(), row->key()}; }
    static Place place(const Place& given) { return given; }
    bool operator()(const auto& left, const auto& right) const {
      return place(left) < place(right);
    }
  };

  std::size_t slot_of(std::string_view key, std::uint64_t hash) const;
  Row* create(const RowKey& key, std::size_t slot);
  void reserve(std::size_t more);
  void remove(std::size_t slot);
  void forget(const Row* row);
  bool is_revealed(const Row& row) const;
  static void destroy(Row* row);
  void assign(Row& row, std::string_view value, Time due);
  void mark_dirty(Row& row);
  void read(std::span<Row* const> rows);
  /// Brings in the next rows that are due in the shard of `first_uncached_`.
  void load_due();
  void note_uncached(const Row& row);
  void evict(std::size_t slot, std::size_t limit);
  /// Whether the view may have a row with this hash of its key, or of its family, that is not here.
  bool may_be_stored(std::uint64_t hash) const {
    return !complete_ && (!evicted_ || evicted_->may_have(hash));
  }
  Row& load_unread(std::string_view key, Shard shard, bool exists);
  /// Brings in up to `most` stored rows from `from` on, unless they are here. Returns the key
  /// before which the cache then has them all, which is empty for the shard's end.
  std::string cover(Shard shard, const std::string& from, std::string_view to, std::size_t most);

  void set_due(Row& row, Time due);
  bool sooner(const Row* left, const Row* right) const;
  void sift(Row* row, std::size_t index);

  const StateId state_;
  const bool ordered_;
  const std::uint32_t first_shard_;
  const View* view_ = nullptr;
  TxId txid_ = 0;
  /// Every row that exists is here, so a miss needs no read.
  bool complete_ = false;
  /// For a while after it was complete: the keys and families of every row that has left since.
  std::optional<HashFilter> evicted_;
  std::size_t family_tail_ = 0;

  /// Open addressing with linear probing.
  Slots<Slot> slots_;
  std::size_t rows_ = 0;
  std::size_t row_bytes_ = 0;
  std::size_t clock_hand_ = 0;
  /// Those that exist.
  std::set<Row*, KeyOrder> in_order_;
  /// By their start, the ends of ranges that have no row outside the cache.
  std::map<std::pair<Shard, std::string>, std::string> covered_;
  std::size_t covered_bytes_ = 0;

  /// Rows that have been created, and are still to be read from the view.
  std::vector<Row*> unread_;
  /// How many were read from it in this batch, and in the one before.
  std::size_t reads_ = 0;
  std::size_t reads_before_ = 0;

  std::vector<Dirty> dirty_;
  /// Rows that were missed in this batch while the cache was complete.
  std::vector<Row*> missed_;
  std::size_t unwritten_misses_ = 0;
  /// Rows erased while the cache was complete. They stay until that is revealed, since the view
  /// still has them and an eviction would send reads there.
  std::vector<Row*> erased_;
  std::vector<Buffer> sections_;

  /// A binary heap of the cached rows that are due.
  std::vector<Row*> heap_;
  /// By shard: no row outside the cache is due before this.
  std::vector<DuePlace> uncached_due_;
  /// The index of the least of those.
  std::size_t first_uncached_ = 0;
};

[[gnu::always_inline]] inline std::size_t RowCache::slot_of(std::string_view key,
                                                            std::uint64_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = hash & mask;; at = (at + 1) & mask) {
    const Slot& slot = slots_[at];
    if (slot.row == nullptr || (slot.hash == hash && same_bytes(slot.row->key(), key))) return at;
  }
}

}  // namespace tine::detail
