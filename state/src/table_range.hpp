#pragma once

#include <mutex>

#include "long_keys.hpp"

namespace tine::detail {

/// Iterators over one snapshot of the tables. One that is used again costs far less than a new one.
class TableIterators {
 public:
  struct Bounded {
    std::string to;
    rocksdb::Slice bound;
    std::unique_ptr<rocksdb::Iterator> rows;
  };

  explicit TableIterators(const TablesSnapshot& snapshot) : tables(snapshot) {}

  std::unique_ptr<Bounded> take(std::string to) {
    std::unique_ptr<Bounded> taken;
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      taken = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!taken) taken = std::make_unique<Bounded>();
    taken->bound = taken->to = std::move(to);
    if (!taken->rows) taken->rows = tables.iterator(&taken->bound);
    return taken;
  }

  void give_back(std::unique_ptr<Bounded> used) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMostIdle && used->rows->status().ok()) idle_.push_back(std::move(used));
  }

  const TablesSnapshot& tables;

 private:
  static constexpr std::size_t kMostIdle = 8;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Bounded>> idle_;
};

/// The entries of a state's row_prefix or due_prefix whose keys, long or not, are in [from, to). An
/// empty `to` is no bound.
class TableRange {
 public:
  TableRange(TableIterators& iterators, StateId state, const std::string& prefix,
             std::string_view from, std::string_view to)
      : iterators_(iterators),
        taken_(iterators.take(to.empty() ? prefix_end(prefix) : prefix + std::string(to))),
        rows_(taken_->rows.get()) {
    rows_->Seek(prefix + std::string(from));
    if (iterators.tables.checkpoint().with_long_keys.contains(state))
      long_keys_.emplace(iterators.tables, prefix, from, to);
    settle();
  }
  TableRange(const TableRange&) = delete;
  TableRange& operator=(const TableRange&) = delete;
  ~TableRange() { iterators_.give_back(std::move(taken_)); }

  bool valid() const { return key_.has_value(); }
  std::string_view key() const { return *key_; }
  std::string_view value() const {
    return is_long_ ? long_keys_->value() : rows_->value().ToStringView();
  }
  void next() {
    is_long_ ? long_keys_->next() : rows_->Next();
    settle();
  }

 private:
  void settle() {
    if (rows_->Valid()) {
      key_ = rows_->key().ToStringView().substr(kTablePrefixSize);
    } else {
      iterators_.tables.database().check(rows_->status());
      key_.reset();
    }
    is_long_ = long_keys_ && long_keys_->valid() && (!key_ || long_keys_->key() < *key_);
    if (is_long_) key_ = long_keys_->key();
  }

  TableIterators& iterators_;
  std::unique_ptr<TableIterators::Bounded> taken_;
  rocksdb::Iterator* rows_;
  std::optional<LongKeyCursor> long_keys_;
  std::optional<std::string_view> key_;
  bool is_long_ = false;
};

}  // namespace tine::detail
