// Drives a Store and its RowCaches as a worker does, with random operations, beside a std::map.
#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <deque>
#include <random>

#include "long_keys.hpp"
#include "scratch.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {
namespace {

constexpr std::uint32_t kModelShards = 4;
constexpr StateId kStates = 2;
constexpr StateId kOrdered = 0;
/// Each has half of the shards.
constexpr std::size_t kThreads = 2;

/// A row's value, and when it is due in milliseconds.
using Value = std::pair<std::string, std::int64_t>;
using ModelRows = std::map<std::string, Value>;
using RowList = std::vector<std::pair<std::string, Value>>;
using Model = std::array<ModelRows, kStates>;

std::int64_t millis(Time time) { return time.time_since_epoch().count(); }
Value value_of(const Row& row) { return {std::string(row.value()), millis(row.due())}; }
Value value_of(const StoredRow& row) { return {std::string(row.value), millis(row.due)}; }
Shard shard_for(std::string_view key) { return shard_of_hash(stable_hash(key), kModelShards); }
std::size_t thread_of(Shard shard) { return owner_of(shard, kModelShards, kThreads); }

RowList between(const ModelRows& rows, const std::string& from, const std::string& to,
                std::optional<Shard> shard = {}) {
  RowList found;
  for (auto at = rows.lower_bound(from); at != rows.end() && (to.empty() || at->first < to); ++at) {
    if (!shard || shard_for(at->first) == shard) found.emplace_back(*at);
  }
  return found;
}

RowList drain(const std::unique_ptr<RowCursor>& cursor) {
  RowList found;
  while (const StoredRow* row = cursor->next()) found.emplace_back(row->key, value_of(*row));
  return found;
}

class StateModel : public testing::TestWithParam<unsigned> {
 protected:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

  /// Few enough to meet again. Some are empty, prefixes of others, or share a long prefix.
  std::string any_key() {
    // Sorting takes another way from a key's 16th byte.
    std::string key = one_in(8) ? "a long common prefix" : one_in(8) ? "thirteen long" : "";
    // These end a little before or after the end of a piece, with or without a due time before
    // them.
    if (GetParam() >= 6 && one_in(10))
      key.assign((1 + below(2)) * kKeyPieceBytes - 2 - 8 * below(2), 'a');
    for (std::size_t size = below(5); size > 0; --size) key += "\0ab\xff"[below(4)];
    return key;
  }
  Time any_time() { return Time(Duration(static_cast<std::int64_t>(below(200)) - 50)); }

  void open() {
    old_views_.clear();
    store.reset();
    if (txid_ > 0) check(*read_data_directory(data_.path()).view, committed_);
    store.emplace(
        data_.path(),
        Catalog{.job = "test", .shards = kModelShards, .states = {{"ordered"}, {"hashed"}}},
        StoreOptions{.checkpoint_bytes = std::size_t{512} << GetParam() % 6,
                     .on_checkpoint = [this](TxId) { ++checkpoints; }});
    fail();
    store->log().replay(store->checkpointed(), txid_, [&](const Delta& it) { store->reveal(it); });
    check(*store->view(), committed_);
  }

  /// Drops all that is not decided.
  void fail() {
    const LedgerEntry entry = store->ledger().raise_epoch();
    ASSERT_EQ(entry.txid, txid_ - pending_.size());
    epoch_ = entry.epoch;
    txid_ = entry.txid;
    pending_.clear();
    working_ = committed_;
    caches_.clear();
    for (StateId state = 0; state < kStates; ++state) {
      caches_.emplace_back(state, state == kOrdered, 0, kModelShards / 2);
      caches_.emplace_back(state, state == kOrdered, kModelShards / 2, kModelShards);
    }
  }

  void run_batch() {
    const auto view = store->view();
    ++txid_;
    for (RowCache& cache : caches_) {
      cache.begin(txid_, *view);
      // The first batches run on caches that hold every row.
      if (txid_ > 10 && one_in(3)) cache.shrink_to(one_in(2) ? 0 : cache.bytes() / 2);
    }
    for (std::size_t left = below(60); left > 0 && !HasFailure(); --left) operate();
    std::string changes;
    for (RowCache& cache : caches_) cache.seal(changes);
    pending_.emplace_back(Delta{txid_, std::make_shared<const std::string>(std::move(changes)),
                                std::make_shared<const std::string>()},
                          working_);
    store->log().append(epoch_, pending_.back().first);
  }

  /// Leaves up to three batches undecided.
  void commit_some() {
    const std::size_t keep = below(4);
    if (pending_.size() <= keep) return;
    store->ledger().decide({epoch_, txid_ - keep});
    for (; pending_.size() > keep; pending_.pop_front()) {
      store->reveal(pending_.front().first);
      committed_ = std::move(pending_.front().second);
    }
    ASSERT_TRUE(test::eventually([&] { return store->has_room(); }));
    if (one_in(4)) store->log().trim(store->checkpointed());

    old_views_.emplace_back(store->view(), committed_);
    ASSERT_EQ(old_views_.back().first->txid(), txid_ - keep);
    // Any of the views taken so far, some of which are first read only now.
    const auto chosen = old_views_.begin() + static_cast<int>(below(old_views_.size()));
    check(*chosen->first, chosen->second);
    if (old_views_.size() > 6) old_views_.erase(chosen);
  }

 private:
  RowCache& cache(StateId state, Shard shard) {
    return caches_[state * kThreads + thread_of(shard)];
  }

  void operate() {
    const auto state = static_cast<StateId>(below(kStates));
    const auto shard = static_cast<Shard>(below(kModelShards));
    switch (below(24)) {
      case 0:
        return take_due(state, shard);
      case 1:
        return scan_range(shard);
      case 2:
        return visit_all(state, shard);
      case 3:
        return load_many(state, shard);
      case 4:
        return load_in_order(state, shard);
      default:
        const std::string key = any_key();
        change(state, cache(state, shard_for(key)).load(key, shard_for(key)));
    }
  }

  /// Checks the row, then leaves, erases or writes it.
  void change(StateId state, Row& row) {
    ModelRows& rows = working_[state];
    const std::string key(row.key());
    ASSERT_EQ(row.exists(), rows.contains(key)) << testing::PrintToString(key);
    if (row.exists()) {
      ASSERT_EQ(value_of(row), rows[key]);
    }
    if (one_in(5)) return;
    if (one_in(4)) {
      cache(state, row.shard()).erase(row);
      rows.erase(key);
      return;
    }
    const std::string value(below(one_in(6) ? 100 : 10), static_cast<char>('a' + below(26)));
    const Time due = one_in(2) ? kNotDue : any_time();
    cache(state, row.shard()).put(row, value, due);
    rows[key] = {value, millis(due)};
  }

  void load_many(StateId state, Shard shard) {
    std::deque<std::string> keys;
    std::vector<RowKey> hashed;
    while (hashed.size() < 8) {
      const std::string& key = keys.emplace_back(any_key());
      if (thread_of(shard_for(key)) != thread_of(shard)) continue;
      hashed.push_back({key, stable_hash(key), shard_for(key)});
    }
    if (one_in(2)) {
      for (int twice = 0; twice < 2; ++twice) cache(state, shard).foresee(hashed);
      cache(state, shard).read_foreseen([] {});
    }
    std::vector<Row*> rows(hashed.size());
    cache(state, shard).load(hashed, rows.data());
    for (std::size_t at = 0; at < rows.size(); ++at) {
      ASSERT_EQ(rows[at]->key(), hashed[at].key);
      change(state, *rows[at]);
    }
  }

  /// Enough of them to be read ahead one by one, or at once as a run.
  void load_in_order(StateId state, Shard shard) {
    std::vector<std::string> keys;
    while (keys.size() < 150) {
      if (std::string key = any_key(); shard_for(key) == shard) keys.push_back(std::move(key));
    }
    std::ranges::sort(keys);
    keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
    std::vector<Row*> rows;
    if (one_in(2)) cache(state, shard).load(keys, shard, rows);
    for (const std::string& key : keys) {
      Row& row = cache(state, shard).load(key, shard);
      ASSERT_EQ(row.exists(), working_[state].contains(key)) << testing::PrintToString(key);
      if (one_in(16)) change(state, row);
    }
  }

  void take_due(StateId state, Shard shard) {
    const Time through = any_time();
    for (std::size_t left = 1 + below(6); left > 0; --left) {
      std::optional<std::pair<std::int64_t, std::string>> first;
      for (const auto& [key, value] : working_[state]) {
        if (value.second > millis(through) || thread_of(shard_for(key)) != thread_of(shard))
          continue;
        if (!first || value.second < first->first) first.emplace(value.second, key);
      }
      Row* const row = cache(state, shard).next_due(through);
      ASSERT_EQ(row != nullptr, first.has_value());
      if (row == nullptr) return;
      const std::string key(row->key());
      ASSERT_EQ(millis(row->due()), first->first);
      ASSERT_EQ(value_of(*row), working_[state][key]);
      ASSERT_TRUE(state != kOrdered || key == first->second);
      if (one_in(2)) {
        cache(state, shard).erase(*row);
        working_[state].erase(key);
      } else {
        cache(state, shard).put(*row, row->value(), through + Duration(20));
        working_[state][key].second = millis(through) + 20;
      }
    }
  }

  void scan_range(Shard shard) {
    const std::string from = any_key();
    const std::string to = any_key();
    RowList found;
    const std::string reach = to.empty() ? "" : std::max(to, any_key());
    cache(kOrdered, shard).scan({shard, from, to, reach}, [&](const Row& row) {
      found.emplace_back(row.key(), value_of(row));
      return true;
    });
    ASSERT_EQ(found, between(working_[kOrdered], from, to, shard));
  }

  void visit_all(StateId state, Shard shard) {
    std::multimap<std::string, std::string> found;
    std::multimap<std::string, std::string> expected;
    cache(state, shard).for_each([&](auto key, auto value) { found.emplace(key, value); });
    for (const auto& [key, value] : working_[state]) {
      if (thread_of(shard_for(key)) == thread_of(shard)) expected.emplace(key, value.first);
    }
    ASSERT_EQ(found, expected);
  }

  void check(const View& view, const Model& model) {
    SCOPED_TRACE("the view of txid " + std::to_string(view.txid()));
    for (StateId state = 0; state < kStates; ++state) {
      const ModelRows& rows = model[state];
      const auto shard = static_cast<Shard>(below(kModelShards));
      const std::string from = any_key();
      const std::string to = any_key();
      check_gets(view, state, rows);
      check_due_keys(view, state, shard, rows);
      ASSERT_EQ(drain(scan_all(view, state)), between(rows, "", ""));
      ASSERT_EQ(drain(scan_all(view, state, from, to)), between(rows, from, to));
      ASSERT_EQ(drain(view.scan(state, shard, from, to)), between(rows, from, to, shard));
      ASSERT_TRUE(rows.empty() || !view.is_empty(state));
    }
  }

  void check_gets(const View& view, StateId state, const ModelRows& rows) {
    std::deque<std::string> keys;
    std::vector<KeyRef> asked;
    std::multimap<std::size_t, Value> expected;
    for (std::size_t at = 0; at < 30; ++at) {
      const std::string& key = keys.emplace_back(any_key());
      asked.push_back({key, shard_for(key)});
      if (rows.contains(key)) expected.emplace(at, rows.at(key));
    }
    std::multimap<std::size_t, Value> found;
    view.get(state, asked, [&](std::size_t at, auto& row) { found.emplace(at, value_of(row)); });
    ASSERT_EQ(found, expected);
  }

  void check_due_keys(const View& view, StateId state, Shard shard, const ModelRows& rows) {
    const DuePlace from{any_time(), any_key()};
    std::vector<std::string> keys;
    const DuePlace next = view.due_keys(state, shard, from, 1 + below(40), keys);
    ASSERT_TRUE(next > from || next.due == kNotDue);
    for (const auto& [key, value] : between(rows, "", "", shard)) {
      const DuePlace place{Time(Duration(value.second)), key};
      ASSERT_TRUE(place < from || place >= next || std::ranges::count(keys, key) > 0);
    }
  }

  test::Scratch data_;

 protected:
  std::atomic<int> checkpoints = 0;
  std::optional<Store> store;

 private:
  std::mt19937 random_{GetParam()};
  Epoch epoch_ = 0;
  /// Of the latest batch, decided or not.
  TxId txid_ = 0;
  Model committed_;
  Model working_;
  std::deque<RowCache> caches_;
  std::deque<std::pair<Delta, Model>> pending_;
  std::vector<std::pair<std::shared_ptr<const View>, Model>> old_views_;
};

TEST_P(StateModel, CachesAndViewsAgreeWithAMap) {
  open();
  for (int batch = 0; batch < 150 && !HasFailure(); ++batch) {
    SCOPED_TRACE("batch " + std::to_string(batch));
    run_batch();
    commit_some();
    if (one_in(25)) fail();
    if (one_in(40)) open();
  }
  open();
  EXPECT_TRUE(test::eventually([&] { return checkpoints > 0; }));
}

INSTANTIATE_TEST_SUITE_P(Seeds, StateModel, testing::Range(0U, 8U));

TEST(RowCache, BringsInRowsThatAreDueTogetherAFewAtATime) {
  constexpr int kRows = 20'000;
  const test::Scratch data;
  Store store(data.path(), {.job = "test", .shards = 1, .states = {{"rows"}}}, {});
  const auto key_of = [](int number) { return std::to_string(kRows + number); };
  {
    RowCache writer(0, true, 0, 1);
    const auto view = store.view();
    const auto changes = std::make_shared<std::string>();
    writer.begin(1, *view);
    for (int row = kRows; row-- > 0;) writer.put(writer.load(key_of(row), 0), "", Time());
    writer.seal(*changes);
    store.reveal({1, changes, std::make_shared<std::string>()});
  }
  RowCache cache(0, true, 0, 1);
  const auto view = store.view();
  cache.begin(2, *view);
  ASSERT_NE(cache.next_due(Time()), nullptr);
  const std::size_t at_first = cache.bytes();
  for (int number = 0; number < kRows; ++number) {
    Row* const row = cache.next_due(Time());
    ASSERT_EQ(row == nullptr ? "none" : row->key(), key_of(number));
    cache.erase(*row);
  }
  EXPECT_EQ(cache.next_due(Time()), nullptr);
  EXPECT_LT(at_first, cache.bytes() / 5);
}

TEST(RowCache, AnErasureThatIsNotYetRevealedOutlivesTheFirstEviction) {
  const test::Scratch data;
  Store store(data.path(), {.job = "test", .shards = 1, .states = {{"rows"}}}, {});
  RowCache cache(0, false, 0, 1);
  const auto batch = [&](TxId txid, const std::function<void()>& work) {
    const auto view = store.view();
    const auto changes = std::make_shared<std::string>();
    cache.begin(txid, *view);
    work();
    cache.seal(*changes);
    return Delta{txid, changes, std::make_shared<std::string>()};
  };
  store.reveal(batch(1, [&] {
    for (const char* key : {"erased", "evicted"}) cache.put(cache.load(key, 0), "value");
  }));
  batch(2, [&] { cache.erase(cache.load("erased", 0)); });
  batch(3, [&] {
    cache.shrink_to(0);
    EXPECT_FALSE(cache.load("erased", 0).exists());
    EXPECT_TRUE(cache.load("evicted", 0).exists());
  });
}

}  // namespace
}  // namespace tine::detail
