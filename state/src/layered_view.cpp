#include "layered_view.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <queue>
#include <utility>

namespace tine::detail {
namespace {

/// Iterators over one snapshot of the tables. One that is used again costs far less than a new one.
class TableIterators {
 public:
  struct Bounded {
    std::string to;
    rocksdb::Slice bound;
    std::unique_ptr<rocksdb::Iterator> rows;
  };

  explicit TableIterators(const TablesSnapshot& tables) : tables_(tables) {}

  const Database& database() const { return tables_.database(); }

  std::unique_ptr<Bounded> take(std::string to) {
    std::unique_ptr<Bounded> taken;
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      taken = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!taken) taken = std::make_unique<Bounded>();
    taken->bound = taken->to = std::move(to);
    if (!taken->rows) {
      rocksdb::ReadOptions options = tables_.read_options();
      options.iterate_upper_bound = &taken->bound;
      taken->rows.reset(database().db().NewIterator(options, database().tables()));
    }
    return taken;
  }

  void give_back(std::unique_ptr<Bounded> used) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMostIdle && used->rows->status().ok()) idle_.push_back(std::move(used));
  }

 private:
  static constexpr std::size_t kMostIdle = 8;

  const TablesSnapshot& tables_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Bounded>> idle_;
};

/// The rows in [from, to) of the tables.
class TableRange {
 public:
  TableRange(TableIterators& iterators, std::string_view from, std::string to)
      : iterators_(iterators), taken_(iterators.take(std::move(to))), rows_(taken_->rows.get()) {
    rows_->Seek(from);
  }
  TableRange(const TableRange&) = delete;
  TableRange& operator=(const TableRange&) = delete;
  ~TableRange() { iterators_.give_back(std::move(taken_)); }

  bool valid() const {
    if (rows_->Valid()) return true;
    iterators_.database().check(rows_->status());
    return false;
  }
  std::string_view key() const { return rows_->key().ToStringView().substr(kTablePrefixSize); }
  std::string_view value() const { return rows_->value().ToStringView(); }
  void next() { rows_->Next(); }

 private:
  TableIterators& iterators_;
  std::unique_ptr<TableIterators::Bounded> taken_;
  rocksdb::Iterator* rows_;
};

/// Merges one shard's layers. Of equal keys, the newest layer's counts.
class ShardCursor final : public RowCursor {
 public:
  ShardCursor(const RowVersions& versions, StateId state) : versions_(versions), state_(state) {}

  void add_layer(std::shared_ptr<const SortedChanges> changes, std::string_view from,
                 std::string_view to) {
    const auto first_from = [&](std::string_view key) {
      return std::ranges::lower_bound(*changes, key, {},
                                      [](const NetChange& net) { return key_at(net.newest); });
    };
    const auto begin = first_from(from);
    const auto end = to.empty() ? changes->end() : std::max(begin, first_from(to));
    layers_.push_back({{begin, end}, std::move(changes)});
  }

  void add_tables(TableIterators& tables, std::string_view from, std::string to) {
    tables_.emplace(tables, from, std::move(to));
  }

  const StoredRow* next() override {
    while (true) {
      if (std::exchange(tables_used_, false)) tables_->next();
      const bool in_tables = tables_ && tables_->valid();
      ChangeRef least = nullptr;
      for (const Layer& layer : layers_) {
        if (layer.rest.empty()) continue;
        const ChangeRef head = layer.rest.front().newest;
        if (least == nullptr || key_at(head) < key_at(least)) least = head;
      }
      if (in_tables && (least == nullptr || tables_->key() < key_at(least))) {
        tables_used_ = true;
        row_ = versions_.newest(state_, table_row(tables_->key(), tables_->value()), converted_);
        return &row_;
      }
      if (least == nullptr) return nullptr;

      const Change change = change_at(least);
      row_ = change.row;
      tables_used_ = in_tables && tables_->key() == row_.key;
      for (Layer& layer : layers_) {
        if (!layer.rest.empty() && key_at(layer.rest.front().newest) == row_.key) {
          layer.rest = layer.rest.subspan(1);
        }
      }
      if (change.erased) continue;
      row_ = versions_.newest(state_, change, converted_);
      return &row_;
    }
  }

 private:
  struct Layer {
    std::span<const NetChange> rest;
    std::shared_ptr<const SortedChanges> owner;
  };

  const RowVersions& versions_;
  StateId state_;
  std::vector<Layer> layers_;
  std::optional<TableRange> tables_;
  bool tables_used_ = false;
  StoredRow row_;
  std::string converted_;
};

class LayeredView final : public View {
 public:
  LayeredView(std::shared_ptr<const TablesSnapshot> tables,
              std::vector<std::shared_ptr<const Generation>> generations, TxId txid)
      : tables_(std::move(tables)), generations_(std::move(generations)), txid_(txid) {}

  TxId txid() const override { return txid_; }
  const Catalog& catalog() const override { return tables_->database().catalog(); }

  void get(StateId state, std::span<const KeyRef> keys,
           const std::function<void(std::size_t, const StoredRow&)>& found) const override {
    const RowVersions& versions = tables_->versions();
    std::string converted;
    std::vector<std::size_t> unchanged;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      const ChangeRef newest = newest_change(state, keys[index]);
      if (newest == nullptr) {
        unchanged.push_back(index);
      } else if (const Change change = change_at(newest); !change.erased) {
        found(index, versions.newest(state, change, converted));
      }
    }
    if (unchanged.empty() || !in_tables(state)) return;
    const std::size_t walked =
        walk_to(state, keys, unchanged, [&](std::size_t index, std::string_view stored) {
          found(index, versions.newest(state, table_row(keys[index].key, stored), converted));
        });

    // Each value pins a block, so a large request goes in parts.
    constexpr std::size_t kPart = 32;
    std::array<std::string, kPart> stored_keys;
    std::array<rocksdb::Slice, kPart> slices;
    const Database& database = tables_->database();
    rocksdb::ReadOptions options = tables_->read_options();
    options.fill_cache = keys.size() < kBulkKeys;
    for (std::size_t first = walked; first < unchanged.size(); first += kPart) {
      const std::size_t count = std::min(kPart, unchanged.size() - first);
      for (std::size_t at = 0; at < count; ++at) {
        const KeyRef& key = keys[unchanged[first + at]];
        slices[at] = stored_keys[at].assign(row_prefix(state, key.shard)).append(key.key);
      }
      std::vector<rocksdb::PinnableSlice> values(count);
      std::vector<rocksdb::Status> statuses(count);
      database.db().MultiGet(options, database.tables(), count, slices.data(), values.data(),
                             statuses.data());
      for (std::size_t at = 0; at < count; ++at) {
        if (statuses[at].IsNotFound()) continue;
        database.check(statuses[at]);
        const std::size_t index = unchanged[first + at];
        const Change stored = table_row(keys[index].key, values[at].ToStringView());
        found(index, versions.newest(state, stored, converted));
      }
    }
  }

  std::unique_ptr<RowCursor> scan(StateId state, Shard shard, std::string_view from,
                                  std::string_view to) const override {
    auto cursor = std::make_unique<ShardCursor>(tables_->versions(), state);
    if (!to.empty() && to <= from) return cursor;
    for (const auto& generation : generations_) {
      cursor->add_layer(generation->changes(state, shard).sorted(txid_, true), from, to);
    }
    if (in_tables(state)) {
      const std::string prefix = row_prefix(state, shard);
      cursor->add_tables(iterators_, prefix + std::string(from),
                         to.empty() ? prefix_end(prefix) : prefix + std::string(to));
    }
    return cursor;
  }

  DuePlace due_keys(StateId state, Shard shard, const DuePlace& from,
                    std::vector<std::string>& keys) const override {
    using Place = std::pair<Time, std::string_view>;
    std::vector<Place> due;
    std::size_t changed = 0;
    for (const auto& generation : generations_) {
      const auto changes = generation->changes(state, shard).sorted(txid_, true);
      changed += changes->size();
      for (const NetChange& net : *changes) {
        const StoredRow row = change_at(net.newest).row;
        const Place place(row.due, row.key);
        if (row.due != kNotDue && place >= Place(from.due, from.key)) due.push_back(place);
      }
    }
    // Enough to be worth a seek, and that pass over the changes.
    const std::size_t wanted = std::max<std::size_t>(256, changed / 16);
    std::deque<std::string> stored;
    if (in_tables(state)) {
      const std::string prefix = due_prefix(state, shard);
      std::string first = prefix;
      put_ordered_signed(first, from.due.time_since_epoch().count());
      for (TableRange index(iterators_, first + from.key, prefix_end(prefix));
           index.valid() && stored.size() <= wanted; index.next()) {
        ByteReader in(index.key());
        const Time time{Duration(in.ordered_signed())};
        due.emplace_back(time, stored.emplace_back(in.rest()));
      }
    }
    const auto end = due.begin() + static_cast<std::ptrdiff_t>(std::min(wanted, due.size()));
    std::ranges::nth_element(due, end);
    for (const auto& [time, key] : std::span(due.begin(), end)) keys.emplace_back(key);
    return end == due.end() ? DuePlace{} : DuePlace{end->first, std::string(end->second)};
  }

  bool is_empty(StateId state) const override {
    return !in_tables(state) && std::ranges::none_of(generations_, [&](const auto& generation) {
      return generation->touches(state);
    });
  }

 private:
  bool in_tables(StateId state) const { return tables_->checkpoint().filled.contains(state); }

  /// Keys that lie close together in one shard, in order, are found several times faster by going
  /// through the rows. Returns how many of `wanted` it has settled before they grew too sparse.
  std::size_t walk_to(StateId state, std::span<const KeyRef> keys,
                      std::span<const std::size_t> wanted,
                      const std::function<void(std::size_t, std::string_view)>& found) const {
    constexpr std::size_t kLeastKeys = 64;
    constexpr std::size_t kStepsForAKey = 6;
    const auto key_of = [&](std::size_t index) {
      return std::pair(keys[index].shard, keys[index].key);
    };
    const Shard shard = keys[wanted.front()].shard;
    if (wanted.size() < kLeastKeys || keys[wanted.back()].shard != shard ||
        !std::ranges::is_sorted(wanted, {}, key_of)) {
      return 0;
    }
    rocksdb::ReadOptions options = tables_->read_options();
    options.max_skippable_internal_keys = kLeastKeys;
    options.fill_cache = false;
    const Database& database = tables_->database();
    const std::unique_ptr<rocksdb::Iterator> rows(
        database.db().NewIterator(options, database.tables()));
    std::string key = row_prefix(state, shard);
    rows->Seek(key + std::string(keys[wanted.front()].key));
    for (std::size_t at = 0, steps = 0; at < wanted.size(); ++at) {
      key.resize(kTablePrefixSize);
      key.append(keys[wanted[at]].key);
      for (; rows->Valid() && rows->key().compare(key) < 0; rows->Next()) {
        if (++steps > kStepsForAKey * (at + 4)) return at;
      }
      if (!rows->Valid()) return at;
      if (rows->key() == key) found(wanted[at], rows->value().ToStringView());
    }
    return wanted.size();
  }

  ChangeRef newest_change(StateId state, const KeyRef& key) const {
    for (const auto& generation : generations_) {
      if (const ChangeRef change = generation->changes(state, key.shard).find(txid_, key.key)) {
        return change;
      }
    }
    return nullptr;
  }

  std::shared_ptr<const TablesSnapshot> tables_;
  std::vector<std::shared_ptr<const Generation>> generations_;
  TxId txid_;
  mutable TableIterators iterators_{*tables_};
};

class AllShardsCursor final : public RowCursor {
 public:
  AllShardsCursor(const View& view, StateId state, std::string_view from, std::string_view to) {
    for (std::uint32_t shard = 0; shard < view.catalog().shards; ++shard) {
      shards_.push_back(view.scan(state, static_cast<Shard>(shard), from, to));
      advance(*shards_.back());
    }
  }

  const StoredRow* next() override {
    if (last_ != nullptr) advance(*std::exchange(last_, nullptr));
    if (heads_.empty()) return nullptr;
    const Head head = heads_.top();
    heads_.pop();
    last_ = head.cursor;
    return head.row;
  }

 private:
  struct Head {
    const StoredRow* row;
    RowCursor* cursor;
    bool operator<(const Head& other) const { return row->key > other.row->key; }
  };

  void advance(RowCursor& cursor) {
    if (const StoredRow* row = cursor.next()) heads_.push({row, &cursor});
  }

  std::vector<std::unique_ptr<RowCursor>> shards_;
  std::priority_queue<Head> heads_;
  RowCursor* last_ = nullptr;
};

}  // namespace

std::shared_ptr<const View> layered_view(std::shared_ptr<const TablesSnapshot> tables,
                                         std::vector<std::shared_ptr<const Generation>> generations,
                                         TxId txid) {
  return std::make_shared<LayeredView>(std::move(tables), std::move(generations), txid);
}

std::unique_ptr<RowCursor> scan_all(const View& view, StateId state, std::string_view from,
                                    std::string_view to) {
  return std::make_unique<AllShardsCursor>(view, state, from, to);
}

std::string prefix_end(std::string_view prefix) {
  std::string end(prefix);
  while (!end.empty() && end.back() == '\xff') end.pop_back();
  if (!end.empty()) end.back() = static_cast<char>(static_cast<std::uint8_t>(end.back()) + 1);
  return end;
}

}  // namespace tine::detail
