#include "layered_view.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <queue>
#include <utility>

#include "table_range.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMostDueBytes = std::size_t{1} << 20;

constexpr std::size_t kLeastRun = 64;

/// Whether they are many, in order, and of one shard, as rows that fall due often are.
bool is_run_of_one_shard(std::span<const KeyRef> keys) {
  return keys.size() >= kLeastRun &&
         std::ranges::adjacent_find(keys, [](const KeyRef& left, const KeyRef& right) {
           return left.shard != right.shard || left.key > right.key;
         }) == keys.end();
}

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

  void add_tables(TableIterators& tables, Shard shard, std::string_view from, std::string_view to) {
    tables_.emplace(tables, state_, row_prefix(state_, shard), from, to);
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
    const bool is_run = is_run_of_one_shard(keys);
    const std::vector<ChangeRef> of_run =
        is_run ? changes_of_run(state, keys) : std::vector<ChangeRef>();
    for (std::size_t index = 0; index < keys.size(); ++index) {
      const ChangeRef newest = is_run ? of_run[index] : newest_change(state, keys[index]);
      if (newest == nullptr) {
        unchanged.push_back(index);
      } else if (const Change change = change_at(newest); !change.erased) {
        found(index, versions.newest(state, change, converted));
      }
    }
    if (unchanged.empty() || !in_tables(state)) return;
    const auto found_stored = [&](std::size_t index, std::string_view stored) {
      found(index, versions.newest(state, table_row(keys[index].key, stored), converted));
    };
    std::erase_if(unchanged, [&](std::size_t index) {
      if (!is_long(keys[index].key)) return false;
      const std::string prefix = row_prefix(state, keys[index].shard);
      if (may_be_whole(*tables_, prefix, keys[index].key)) {
        const std::string next = std::string(keys[index].key) + '\0';
        const TableRange row(iterators_, state, prefix, keys[index].key, next);
        if (row.valid()) found_stored(index, row.value());
      } else if (const auto stored = find_long_key(*tables_, prefix, keys[index].key)) {
        found_stored(index, *stored);
      }
      return true;
    });
    const std::size_t walked = is_run ? walk_to(state, keys, unchanged, found_stored) : 0;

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
        found_stored(unchanged[first + at], values[at].ToStringView());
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
    if (in_tables(state)) cursor->add_tables(iterators_, shard, from, to);
    return cursor;
  }

  DuePlace due_keys(StateId state, Shard shard, const DuePlace& from, std::size_t most,
                    std::vector<std::string>& keys) const override {
    std::vector<DueKey> due;
    std::pmr::monotonic_buffer_resource stored;
    if (in_tables(state)) {
      std::string first;
      put_ordered_signed(first, from.due.time_since_epoch().count());
      std::size_t bytes = 0;
      for (TableRange index(iterators_, state, due_prefix(state, shard), first + from.key, {});
           index.valid() && due.size() <= most; index.next()) {
        ByteReader in(index.key());
        const Time time{Duration(in.ordered_signed())};
        char* const key = static_cast<char*>(stored.allocate(in.rest().size() + 1, 1));
        due.emplace_back(time, std::string_view(key, write_bytes(key, in.rest())));
        if ((bytes += in.rest().size()) > kMostDueBytes) most = std::min(most, due.size());
      }
    }
    for (const auto& generation : generations_) {
      const auto known = std::ssize(due);
      generation->changes(state, shard).due_keys(txid_, {from.due, from.key}, most + 1, due);
      std::inplace_merge(due.begin(), due.begin() + known, due.end());
    }
    due.erase(std::unique(due.begin(), due.end()), due.end());
    for (std::size_t at = 0; at < std::min(most, due.size()); ++at)
      keys.emplace_back(due[at].second);
    return due.size() <= most ? DuePlace{}
                              : DuePlace{due[most].first, std::string(due[most].second)};
  }

  bool is_empty(StateId state) const override {
    return !in_tables(state) && std::ranges::none_of(generations_, [&](const auto& generation) {
      return generation->touches(state);
    });
  }

 private:
  bool in_tables(StateId state) const { return tables_->checkpoint().filled.contains(state); }

  /// Keys of a run that lie close together are found several times faster by going
  /// through the rows. Returns how many of `wanted` it has settled before they grew too sparse.
  template <class Found>
  std::size_t walk_to(StateId state, std::span<const KeyRef> keys,
                      std::span<const std::size_t> wanted, const Found& found) const {
    constexpr std::size_t kStepsForAKey = 6;
    if (wanted.size() < kLeastRun) return 0;
    const Shard shard = keys.front().shard;
    rocksdb::ReadOptions options = tables_->read_options();
    options.max_skippable_internal_keys = kLeastRun;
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

  /// The `newest_change` of each. This needs no index, and the checkpoint finds the changes sorted.
  std::vector<ChangeRef> changes_of_run(StateId state, std::span<const KeyRef> keys) const {
    std::vector<ChangeRef> newest(keys.size());
    for (const auto& generation : generations_) {
      const auto changes = generation->changes(state, keys.front().shard).sorted(txid_, true);
      auto next = first_from(changes->begin(), changes->end(), keys.front().key);
      if (next == changes->end() || key_at(next->newest) > keys.back().key) continue;
      for (std::size_t at = 0; at < keys.size() && next != changes->end(); ++at) {
        next = first_from(next, changes->end(), keys[at].key);
        if (newest[at] == nullptr && next != changes->end() && key_at(next->newest) == keys[at].key)
          newest[at] = next->newest;
      }
    }
    return newest;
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
