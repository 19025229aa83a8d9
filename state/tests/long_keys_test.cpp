#include "long_keys.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "table_loader.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/detail/savepoint.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {
namespace {

class LongKeys : public testing::Test {
 protected:
  /// Runs one batch on an empty cache, and checkpoints it.
  void batch(const std::function<void(RowCache&)>& work) {
    Store store(data.path(), catalog, {});
    const LedgerEntry before = store.ledger().raise_epoch();
    RowCache cache(0, true, 0, 1);
    const auto view = store.view();
    const auto changes = std::make_shared<std::string>();
    cache.begin(before.txid + 1, *view);
    work(cache);
    cache.seal(*changes);
    const Delta delta{before.txid + 1, changes, std::make_shared<std::string>()};
    store.log().append(before.epoch, delta);
    store.ledger().decide({before.epoch, delta.txid});
    store.reveal(delta);
    store.checkpoint_now();
    ASSERT_TRUE(test::eventually([&] { return store.checkpointed() == delta.txid; }));
  }

  /// Of each entry of the tables but their mark.
  std::vector<std::size_t> stored_key_sizes() {
    const TablesSnapshot tables(std::make_shared<Database>(data.path(), catalog, StoreOptions()));
    const rocksdb::Slice bound(kCheckpointKey);
    const auto entries = tables.iterator(&bound);
    std::vector<std::size_t> sizes;
    for (entries->SeekToFirst(); entries->Valid(); entries->Next())
      sizes.push_back(entries->key().size());
    return sizes;
  }

  /// The last letter and the value of each row.
  static std::string scanned(RowCache& cache) {
    std::string all;
    cache.scan({}, [&](const Row& row) {
      (all += row.key().back()) += row.value();
      return true;
    });
    return all;
  }

  const test::Scratch data;
  const Catalog catalog{.job = "test", .shards = 1, .states = {{"rows"}}};
  const std::string stem = std::string(3 * kKeyPieceBytes + 5, 'k');
  const Time due{Duration(7)};
};

TEST_F(LongKeys, AreStoredInPiecesThatGoWithTheirLastKey) {
  batch([&](RowCache& rows) {
    for (const char last : {'a', 'b'}) rows.put(rows.load(stem + last, 0), "1", due);
  });
  EXPECT_THAT(stored_key_sizes(), testing::SizeIs(2 * (3 + 2)));
  EXPECT_THAT(stored_key_sizes(), testing::Each(testing::Lt(kKeyPieceBytes + 64)));
  batch([&](RowCache& rows) { rows.erase(*rows.next_due(due)); });
  batch([&](RowCache& rows) {
    EXPECT_EQ(scanned(rows), "b1");
    rows.erase(*rows.next_due(due));
  });
  EXPECT_THAT(stored_key_sizes(), testing::IsEmpty());
}

TEST_F(LongKeys, ComeBackFromASavepoint) {
  batch([&](RowCache& rows) {
    rows.put(rows.load("j", 0), "1");
    rows.put(rows.load(std::string(600 * kKeyPieceBytes, 'k'), 0), "2", due);
    rows.put(rows.load("l", 0), "3");
  });
  const test::Scratch saved;
  write_savepoint(
      {saved / "point"}, read_data_directory(data.path()), 1,
      [](std::uint32_t) { return std::vector<SavedOutput>(); }, [] {});
  std::filesystem::remove_all(data.path());
  const Savepoint savepoint(saved / "point");
  savepoint.restore_directory(data.path(), savepoint.new_catalog(""), {.txid = 1}, false,
                              [](const Catalog&) {});
  EXPECT_THAT(stored_key_sizes(), testing::Each(testing::Lt(kKeyPieceBytes + 64)));
  batch([&](RowCache& rows) {
    EXPECT_EQ(rows.next_due(due)->value(), "2");
    EXPECT_EQ(scanned(rows), "j1k2l3");
  });
}

TEST_F(LongKeys, ThatTheFirstReleaseStoredWholeAreFoundAndSplitWhenWritten) {
  {
    const Database database(data.path(), catalog, {});
    TableLoader loader(database);
    Buffer value;
    put_table_value(value, {.value = "0", .due = due}, 1);
    for (const char last : {'a', 'c'}) loader.put(row_prefix(0, 0) + stem + last, value.view());
    std::string index = due_prefix(0, 0);
    put_ordered_signed(index, due.time_since_epoch().count());
    for (const char last : {'a', 'c'}) loader.put(index + stem + last, {});
    loader.put(kCheckpointKey, '\1' + encoded(std::pair(TxId{0}, std::set<StateId>{0})));
    loader.end_file();
  }
  batch([&](RowCache& rows) {
    EXPECT_EQ(rows.load(stem + 'a', 0).value(), "0");
    for (const char last : {'a', 'b'}) rows.put(rows.load(stem + last, 0), "1");
  });
  batch([&](RowCache& rows) {
    EXPECT_EQ(rows.load(stem + 'b', 0).value(), "1");
    EXPECT_EQ(scanned(rows), "a1b1c0");
    rows.erase(*rows.next_due(due));
    EXPECT_EQ(scanned(rows), "a1b1");
  });
  EXPECT_THAT(stored_key_sizes(), testing::SizeIs(3 + 2));
}

}  // namespace
}  // namespace tine::detail
