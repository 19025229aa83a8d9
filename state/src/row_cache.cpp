#include "tine/detail/row_cache.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

#include "read_ahead.hpp"
#include "row_order.hpp"
#include "tine/detail/changes.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kFirstSlots = 64;
constexpr std::size_t kLeastPageRows = 32;
constexpr std::size_t kMostPageRows = 4096;
constexpr std::size_t kPrefetchDistance = 16;
/// A larger value is allocated apart from its row.
constexpr std::size_t kMostInlineBytes = 232;

void check_size(std::size_t size) {
  if (size > kMaxKeyOrValueBytes) throw Error("a key or value of state is over the limit of 1 GiB");
}

}  // namespace

RowCache::RowCache(StateId state, bool ordered, std::uint32_t first_shard, std::uint32_t end_shard)
    : state_(state),
      ordered_(ordered),
      first_shard_(first_shard),
      slots_(kFirstSlots),
      in_order_(ordered ? end_shard - first_shard : 0),
      read_ahead_(end_shard - first_shard),
      covered_(end_shard - first_shard),
      sections_(end_shard - first_shard),
      due_(ordered),
      uncached_due_(end_shard - first_shard, {Time::min()}) {}

RowCache::~RowCache() {
  for (Row* const row : by_age_) {
    if (row != nullptr) destroy(row);
  }
}

void RowCache::begin(TxId txid, const View& view) {
  if (txid_ == 0 && view.is_empty(state_)) {
    complete_ = true;
    std::ranges::fill(uncached_due_, DuePlace{});
  }
  txid_ = txid;
  view_ = &view;
  reads_before_ = std::exchange(reads_, 0);
  if (complete_) forget_erased();
  pack_by_age();
}

void RowCache::prefetch_slot(std::uint64_t hash) const {
  __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]);
}

void RowCache::forget_erased() {
  Group gone;
  const auto remove_group = [&] {
    for (const Slot& slot : gone) remove(*slot.row, slot.hash);
    gone.clear();
  };
  std::erase_if(erased_, [&](Row* row) {
    if (!row->exists_ && !is_revealed(*row)) return false;
    row->listed_ = false;
    if (row->exists_) return true;
    prefetch_slot(gone.emplace_back(Slot{stable_hash(row->key()), row}).hash);
    if (gone.size() == gone.capacity()) remove_group();
    return true;
  });
  remove_group();
}

void RowCache::pack_by_age() {
  if (by_age_.size() <= rows_ + rows_ / 2 + kFirstSlots) return;
  const auto hand = by_age_.begin() + static_cast<std::ptrdiff_t>(clock_hand_);
  clock_hand_ -= static_cast<std::size_t>(std::count(by_age_.begin(), hand, nullptr));
  std::erase(by_age_, nullptr);
  for (std::uint32_t at = 0; at < by_age_.size(); ++at) by_age_[at]->age_index_ = at;
}

bool RowCache::is_revealed(const Row& row) const {
  return static_cast<std::uint32_t>(txid_) - row.written_ >= txid_ - view_->txid();
}

void RowCache::reserve(std::size_t more) {
  std::size_t size = slots_.size();
  while (10 * (rows_ + more) > 7 * size) size *= 2;
  if (size == slots_.size()) return;
  Slots<Slot> grown(size);
  for (const Slot& slot : slots_) {
    if (slot.row == nullptr) continue;
    std::size_t at = slot.hash & (size - 1);
    while (grown[at].row != nullptr) at = (at + 1) & (size - 1);
    grown[at] = slot;
  }
  slots_ = std::move(grown);
  if (owner_ != nullptr) split_orders();
}

std::size_t RowCache::link_bytes() const { return ordered_ ? sizeof(RowOrder::Link) : 0; }

Row* RowCache::create(const RowKey& key, std::size_t slot) {
  check_size(key.key.size());
  const std::size_t fixed = link_bytes() + sizeof(Row) + key.key.size();
  const std::size_t size =
      (fixed + std::max(latest_value_size_, sizeof(char*)) + 15) & ~std::size_t{15};
  Row* const row = new (static_cast<char*>(::operator new(size)) + link_bytes()) Row;
  row->key_size_ = static_cast<std::uint32_t>(key.key.size());
  row->capacity_ = row->room_ = static_cast<std::uint8_t>(size - fixed);
  row->shard_ = key.shard;
  row->written_ = static_cast<std::uint32_t>(view_->txid());
  row->age_index_ = static_cast<std::uint32_t>(by_age_.size());
  write_bytes(row->bytes(), key.key);
  by_age_.push_back(row);
  slots_[slot] = {key.hash, row};
  ++rows_;
  row_bytes_ += size;
  return row;
}

void RowCache::destroy(Row* row) const {
  if (row->spilled_) ::operator delete(row->value_bytes());
  ::operator delete(reinterpret_cast<char*>(row) - link_bytes());
}

void RowCache::remove(Row& row, std::uint64_t hash) {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = hash & mask;
  while (slots_[slot].row != &row) slot = (slot + 1) & mask;
  due_.set(row, kNotDue);
  if (ordered_ && row.exists_) order_of(row.shard_, row.key()).erase(row);
  by_age_[row.age_index_] = nullptr;
  --rows_;
  row_bytes_ -=
      link_bytes() + sizeof(Row) + row.key_size_ + row.room_ + (row.spilled_ ? row.capacity_ : 0);
  destroy(&row);
  // Later entries of the run move back into the gap, unless that puts them before their home.
  for (std::size_t at = (slot + 1) & mask; slots_[at].row != nullptr; at = (at + 1) & mask) {
    if (((at - slots_[at].hash) & mask) < ((at - slot) & mask)) continue;
    slots_[slot] = slots_[at];
    slot = at;
  }
  slots_[slot] = {};
}

void RowCache::load(std::span<const RowKey> keys, Row** rows) {
  loads_ += keys.size();
  reserve(keys.size());
  const std::size_t mask = slots_.size() - 1;
  for (const RowKey& key : keys) {
    prefetch_slot(key.hash);
    if (evicted_) evicted_->prefetch(filter_hash(key.key, key.hash));
  }
  for (const RowKey& key : keys) {
    std::size_t at = key.hash & mask;
    while (slots_[at].row != nullptr && slots_[at].hash != key.hash) at = (at + 1) & mask;
    // A row need not start a cache line, and its key and value may reach into the next.
    const auto row = reinterpret_cast<std::uintptr_t>(slots_[at].row);
    __builtin_prefetch(reinterpret_cast<const void*>(row));
    __builtin_prefetch(reinterpret_cast<const void*>(row + sizeof(Row) + key.key.size()));
  }

  for (const RowKey& key : keys) {
    const std::size_t slot = slot_of(key.key, key.hash);
    Row* row = slots_[slot].row;
    if (row != nullptr) {
      row->used_ = !row->foreseen_;
      row->foreseen_ = false;
    } else {
      row = create(key, slot);
      if (complete_) {
        missed_.push_back(row);
        ++unwritten_misses_;
      } else if (may_be_stored(filter_hash(key.key, key.hash))) {
        unread_.push_back(row);
      }
    }
    *rows++ = row;
  }
  if (unread_.empty()) return;
  read(unread_);
  unread_.clear();
}

void RowCache::read(std::span<Row* const> rows) {
  std::vector<KeyRef> keys;
  keys.reserve(rows.size());
  for (const Row* row : rows) {
    keys.push_back({row->key(), row->shard_});
    prefetch_order(*row);
  }
  view_->get(state_, keys, [&](std::size_t index, const StoredRow& stored) {
    assign(*rows[index], stored.value, stored.due);
  });
  reads_ += rows.size();
}

bool RowCache::misses_often() const { return reads_before_ >= kBulkKeys; }

void RowCache::foresee(std::span<const RowKey> keys) {
  if (complete_) return;
  reserve(keys.size());
  for (const RowKey& key : keys) prefetch_slot(key.hash);
  for (const RowKey& key : keys) {
    const std::size_t slot = slot_of(key.key, key.hash);
    if (slots_[slot].row == nullptr && may_be_stored(filter_hash(key.key, key.hash)))
      unread_.emplace_back(create(key, slot))->foreseen_ = true;
  }
}

void RowCache::read_foreseen(const std::function<void()>& between_reads) {
  std::ranges::sort(unread_, {}, [](const Row* row) { return std::pair(row->shard_, row->key()); });
  for (std::span<Row* const> rest(unread_); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kBulkKeys);
    read(rest.first(count));
    rest = rest.subspan(count);
    between_reads();
  }
  unread_.clear();
}

Row& RowCache::load(std::string_view key, Shard shard) {
  const RowKey hashed{key, stable_hash(key), shard};
  if (!complete_) {
    read_ahead_[shard - first_shard_].note_use();
    if (slots_[slot_of(key, hashed.hash)].row == nullptr &&
        may_be_stored(filter_hash(key, hashed.hash)) &&
        (covered_from(shard, key) != nullptr || cover_ahead(shard, key, 0) != nullptr)) {
      return load_known(hashed, nullptr);
    }
  }
  Row* row = nullptr;
  load({&hashed, 1}, &row);
  return *row;
}

void RowCache::load(std::span<const std::string> keys, Shard shard, std::vector<Row*>& rows) {
  std::vector<RowKey> hashed;
  hashed.reserve(keys.size());
  for (const std::string& key : keys) hashed.push_back({key, stable_hash(key), shard});
  rows.resize(keys.size());
  load(hashed, rows.data());
}

Row& RowCache::load_known(const RowKey& key, const StoredRow* stored) {
  reserve(1);
  const std::size_t slot = slot_of(key.key, key.hash);
  if (slots_[slot].row != nullptr) return *slots_[slot].row;
  Row& row = *create(key, slot);
  if (stored != nullptr) assign(row, stored->value, stored->due);
  return row;
}

Row& RowCache::load_absent(std::string_view key, Shard shard) {
  return complete_ ? load(key, shard) : load_known({key, stable_hash(key), shard}, nullptr);
}

void RowCache::erase_present(std::span<const std::string> keys, Shard shard) {
  boost::container::small_vector<RowKey, 1> hashed;
  for (const std::string& key : keys)
    prefetch_slot(hashed.emplace_back(RowKey{key, stable_hash(key), shard}).hash);
  const StoredRow any;
  for (const RowKey& key : hashed) erase(complete_ ? load(key.key, shard) : load_known(key, &any));
}

void RowCache::assign(Row& row, std::string_view value, Time due) {
  if (value.size() > row.capacity_) {
    check_size(value.size());
    if (row.spilled_) {
      ::operator delete(row.value_bytes());
      row_bytes_ -= row.capacity_;
    }
    row.capacity_ = static_cast<std::uint32_t>(value.size() + value.size() / 4 + 8);
    row.spilled_ = true;
    row_bytes_ += row.capacity_;
    const void* const room = ::operator new(row.capacity_);
    std::memcpy(row.bytes() + row.key_size_, &room, sizeof room);
  }
  if (value.data() != row.value_bytes()) write_bytes(row.value_bytes(), value);
  row.value_size_ = static_cast<std::uint32_t>(value.size());
  if (!row.exists_) {
    if (ordered_) order_of(row.shard_, row.key()).insert(row);
    latest_value_size_ = value.size() <= kMostInlineBytes ? value.size() : 0;
    row.exists_ = true;
  }
  if (due != row.due_) due_.set(row, due);
}

void RowCache::mark_dirty(Row& row) {
  if (row.dirty_) return;
  row.dirty_ = true;
  if (complete_ && !row.exists_ && !row.listed_) --unwritten_misses_;
  row.written_ = static_cast<std::uint32_t>(txid_);
  dirty_.push_back({&row, row.due_, row.exists_});
}

void RowCache::put(Row& row, std::string_view value, Time due) {
  mark_dirty(row);
  assign(row, value, due);
}

void RowCache::erase(Row& row) {
  if (!row.exists_) return;
  mark_dirty(row);
  if (ordered_) order_of(row.shard_, row.key()).erase(row);
  row.exists_ = false;
  row.value_size_ = 0;
  due_.set(row, kNotDue);
}

void RowCache::seal(std::string& changes) {
  // Mostly all of them were written, and then they need not be visited.
  for (std::size_t at = 0; unwritten_misses_ > 0 && at < missed_.size(); ++at) {
    if (missed_[at]->dirty_) continue;
    remove(*missed_[at], stable_hash(missed_[at]->key()));
    --unwritten_misses_;
  }
  missed_.clear();
  const std::uint32_t version = view_->catalog().states[state_].version();
  view_ = nullptr;
  if (dirty_.empty()) return;

  for (std::size_t at = 0; at < dirty_.size(); ++at) {
    const Row* const ahead = dirty_[std::min(at + kPrefetchDistance, dirty_.size() - 1)].row;
    __builtin_prefetch(ahead);
    // Its key may reach into the next cache line.
    __builtin_prefetch(ahead->bytes() + sizeof(char*));
    const auto& [row, was_due, existed] = dirty_[at];
    row->dirty_ = false;
    if (existed || row->exists_) {
      Buffer& section = sections_[row->shard_ - first_shard_];
      section.prefetch_room();
      put_change(section, {.row = {row->key(), row->value(), row->due_},
                           .erased = !row->exists_,
                           .existed = existed,
                           .was_due = was_due,
                           .version = version});
    }
    if (!row->exists_ && !row->listed_) {
      row->listed_ = true;
      erased_.push_back(row);
    }
  }
  dirty_.clear();
  std::size_t size = changes.size();
  for (const Buffer& rows : sections_) size += rows.size() == 0 ? 0 : rows.size() + 16;
  changes.reserve(size);
  for (std::size_t index = 0; index < sections_.size(); ++index) {
    if (sections_[index].size() == 0) continue;
    put_section(changes, state_, static_cast<Shard>(first_shard_ + index), sections_[index].view());
    sections_[index].release(kKeptScratchBytes / 4);
  }
}

std::size_t RowCache::bytes() const {
  return row_bytes_ + slots_.size() * sizeof(Slot) + due_.bytes() + covered_bytes_ +
         in_order_.size() * sizeof(RowOrder) +
         (by_age_.capacity() + erased_.capacity()) * sizeof(void*) +
         (evicted_ ? evicted_->bytes() : 0);
}

CacheUse RowCache::take_use() {
  return {std::exchange(loads_, 0), reads_, bytes(), gave_due_ ? due_.count(asked_through_) : 0};
}

void RowCache::shrink_to(std::size_t limit) {
  forget_erased();
  // A page for each shard should take a small part of the cache.
  const std::size_t usual_row = row_bytes_ / std::max<std::size_t>(rows_, 1) + sizeof(Slot);
  page_rows_ = std::clamp(limit / 4 / sections_.size() / usual_row, kLeastPageRows, kMostPageRows);
  if (covered_bytes_ > limit / 16 || bytes() > limit) drop_covered();
  std::size_t spared = 0;  // Over two laps, so these take at most half of the cache.
  for (std::size_t steps = 2 * by_age_.size(); steps > 0 && rows_ > 0 && bytes() > limit;) {
    if (clock_hand_ == by_age_.size()) clock_hand_ = 0;
    Group victims;
    for (; steps > 0 && victims.size() < victims.capacity() && clock_hand_ < by_age_.size();
         --steps) {
      __builtin_prefetch(by_age_[std::min(clock_hand_ + kPrefetchDistance, by_age_.size() - 1)]);
      Row* const row = by_age_[clock_hand_++];
      if (row == nullptr || !is_revealed(*row)) continue;
      if (is_about_to_fire(*row) && ++spared <= limit / usual_row) continue;
      if (row->used_) {
        row->used_ = false;
        continue;
      }
      const std::uint64_t hash = victims.emplace_back(Slot{stable_hash(row->key()), row}).hash;
      prefetch_slot(hash);
      prefetch_order(*row);
      if (evicted_) evicted_->prefetch(filter_hash(row->key(), hash));
    }
    for (const Slot& victim : victims) evict(*victim.row, victim.hash, limit);
  }
}

void RowCache::evict(Row& row, std::uint64_t hash, std::size_t limit) {
  if (std::exchange(complete_, false)) evicted_.emplace(limit / 6);
  if (evicted_ && row.exists_) {
    evicted_->add(filter_hash(row.key(), hash));
    if (evicted_->is_full()) evicted_.reset();
  }
  if (row.due_ != kNotDue) note_uncached(row);
  if (row.exists_) uncover(row);
  remove(row, hash);
}

}  // namespace tine::detail
