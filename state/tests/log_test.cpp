#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <set>

#include "scratch.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

class LogTest : public testing::Test {
 protected:
  LogTest() { reopen(); }

  LedgerEntry reopen() {
    store.reset();
    store.emplace(data.path(), Catalog{.job = "test"}, StoreOptions{.checkpoint_bytes = 512 << 10});
    return raise();
  }
  LedgerEntry raise() {
    LedgerEntry entry = store->ledger().raise_epoch();
    epoch = entry.epoch;
    return entry;
  }

  void append(TxId txid, const std::string& outbox, std::optional<Epoch> as = {}) {
    store->log().append(as.value_or(epoch), {txid, std::make_shared<const std::string>(),
                                             std::make_shared<const std::string>(outbox)});
  }
  void decide(TxId txid) { store->ledger().decide({epoch, txid}); }

  /// Closes the store as a crash would that came just after the log had been written.
  void decide_and_crash(TxId txid) {
    const test::Scratch before;
    std::filesystem::copy(data / "db", before.path());
    decide(txid);
    store.reset();
    std::filesystem::remove_all(data / "db");
    std::filesystem::copy(before.path(), data / "db");
  }

  std::vector<std::string> replay(TxId after, TxId through) {
    std::vector<std::string> outboxes;
    store->log().replay(after, through, [&](const Delta& it) { outboxes.push_back(*it.outbox); });
    return outboxes;
  }

  /// With the newest last.
  std::set<std::filesystem::path> log_files() const {
    return {std::filesystem::directory_iterator(data / "log"), {}};
  }
  std::uintmax_t log_bytes() const {
    std::uintmax_t bytes = 0;
    for (const std::filesystem::path& file : log_files()) bytes += file_size(file);
    return bytes;
  }

  test::Scratch data;
  std::optional<Store> store;
  Epoch epoch = 0;
};

/// A job with so many partitions, and a model of their offsets.
class ManyPartitionsLog : public LogTest {
 protected:
  void grow_to(std::size_t count) {
    while (offsets.size() < count) {
      entry.progress.partitions.push_back(
          {"in", {"topic", static_cast<std::int32_t>(offsets.size())}, {0, std::string(48, 't')}});
      offsets.push_back(0);
    }
  }
  void commit_a_record_of(std::size_t id) {
    PartitionProgress moved = entry.progress.partitions[id];
    moved.position.offset = ++offsets[id];
    entry.progress.partitions.set(id, moved);
    entry.epoch = epoch;
    append(++entry.txid, outbox);
    store->ledger().decide(entry);
  }

  LedgerEntry entry;
  std::vector<std::int64_t> offsets;
  std::string outbox;
};

TEST_F(ManyPartitionsLog, ACommitGrowsWithThePartitionsThatMoved) {
  const auto bytes_with = [&](std::size_t partitions) {
    grow_to(partitions);
    commit_a_record_of(0);
    const std::uintmax_t before = log_bytes();
    for (std::size_t batch = 0; batch < 3000; ++batch) commit_a_record_of(batch % 3);
    return log_bytes() - before;
  };
  const std::uintmax_t few = bytes_with(4);
  EXPECT_LT(bytes_with(2000), 2 * few);
}

TEST_F(ManyPartitionsLog, EveryPositionOutlastsTrimsEpochsAndRestarts) {
  std::mt19937 random(1);
  outbox.assign(5000, 'x');
  for (int round = 0; round < 12; ++round) {
    grow_to(offsets.size() + 25);
    for (int batch = 0; batch < 50; ++batch) {
      commit_a_record_of(random() % offsets.size());
      if (random() % 20 == 0) raise();
    }
    store->log().trim(entry.txid);
    entry = reopen();
    std::vector<std::int64_t> stored;
    for (const auto& one : entry.progress.partitions) stored.push_back(one.position.offset);
    ASSERT_EQ(stored, offsets);
  }
}

TEST_F(LogTest, KeepsWhatWasDecidedAndNothingElse) {
  append(1, "one");
  append(2, "two");
  append(3, "lost");
  decide(2);
  const LedgerEntry entry = reopen();
  EXPECT_EQ(entry.txid, 2U);
  EXPECT_EQ(entry.epoch, 2);
  EXPECT_THAT(error_of([&] { replay(0, 3); }), HasSubstr("lost txid 3"));
  append(3, "three");
  decide(3);
  EXPECT_THAT(replay(0, 3), ElementsAre("one", "two", "three"));
  EXPECT_THAT(replay(1, 2), ElementsAre("two"));
}

TEST_F(LogTest, ANewEpochShutsOutTheOld) {
  const Epoch old = epoch;
  append(1, "aborted");
  raise();
  append(1, "zombie", old);
  EXPECT_THAT(error_of([&] { decide(1); }), HasSubstr("cannot decide"));
  append(1, "replayed");
  EXPECT_THAT(error_of([&] { store->ledger().decide({old, 1}); }), HasSubstr("cannot decide"));
  decide(1);
  EXPECT_THAT(replay(0, 1), ElementsAre("replayed"));
}

TEST_F(LogTest, ACommitThatWasCutShortNeverHappened) {
  append(1, "one");
  decide(1);
  for (std::uintmax_t kept = 1;; kept += 3) {
    const std::filesystem::path file = *log_files().rbegin();
    const std::uintmax_t before = file_size(file);
    append(2, "torn");
    decide_and_crash(2);
    if (before + kept >= file_size(file)) break;
    resize_file(file, before + kept);
    ASSERT_EQ(reopen().txid, 1U) << kept << " bytes of it were kept";
  }
  EXPECT_EQ(reopen().txid, 2U);
  EXPECT_THAT(replay(0, 2), ElementsAre("one", "torn"));
}

TEST_F(LogTest, ALogThatHasLostAWholeCommitIsRefused) {
  append(1, "one");
  decide(1);
  const std::filesystem::path file = *log_files().rbegin();
  const std::uintmax_t before = file_size(file);
  append(2, "two");
  decide(2);
  store.reset();
  for (std::uintmax_t kept = file_size(file); kept-- > before;) {
    resize_file(file, kept);
    ASSERT_THAT(error_of([&] { read_data_directory(data.path()); }), HasSubstr("lost txid 2"));
  }
  EXPECT_THAT(error_of([&] { reopen(); }), HasSubstr("lost txid 2"));
}

TEST_F(LogTest, ALogThatHasLostAFrameWithNoNewTxidIsRefused) {
  store->ledger().decide({.epoch = epoch, .progress = {.partitions = {{"in", {"t", 0}, {9}}}}});
  store.reset();
  const std::filesystem::path file = *log_files().rbegin();
  resize_file(file, file_size(file) - 1);
  EXPECT_THAT(error_of([&] { reopen(); }), HasSubstr("cut short"));
}

TEST_F(LogTest, ZerosInWhatRocksDbHadNotSyncedLoseNothing) {
  for (TxId txid = 1; txid <= 50; ++txid) {
    append(txid, "output");
    decide(txid);
  }
  store.reset();
  int zeroed = 0;
  for (const auto& file : std::filesystem::directory_iterator(data / "db")) {
    if (file.path().extension() != ".log" || file_size(file.path()) < 1000) continue;
    const std::uintmax_t size = file_size(file.path());
    resize_file(file.path(), size - 3);
    resize_file(file.path(), size + 512);
    ++zeroed;
  }
  ASSERT_EQ(zeroed, 1);
  EXPECT_EQ(reopen().txid, 50U);
  EXPECT_THAT(replay(49, 50), ElementsAre("output"));
}

TEST_F(LogTest, ACatalogThatIsOlderThanTheLedgerIsRefused) {
  store->ledger().decide({.epoch = epoch, .progress = {.catalog = {.version = 1}}});
  store.reset();
  EXPECT_THAT(error_of([&] { read_data_directory(data.path()); }), HasSubstr("lost an upgrade"));
  EXPECT_THAT(error_of([&] { reopen(); }), HasSubstr("lost an upgrade"));
}

// A power cut can leave a file its new size, with zeros for the sectors that were not written.
TEST_F(LogTest, ACommitThatEndsInZerosNeverHappened) {
  append(1, "one");
  decide(1);
  for (const std::uintmax_t sectors : {0, 1, 2, 3}) {
    const std::filesystem::path file = *log_files().rbegin();
    const std::uintmax_t before = file_size(file);
    append(2, std::string(2000, 'x'));
    decide_and_crash(2);
    const std::uintmax_t after = file_size(file);
    resize_file(file, std::max(before, 512 * (before / 512 + sectors)));
    resize_file(file, after);
    ASSERT_EQ(reopen().txid, 1U) << sectors << " sectors of it were written";
  }
  append(2, "two");
  decide(2);
  const std::filesystem::path file = *log_files().rbegin();
  resize_file(file, file_size(file) + (100 << 10));
  EXPECT_EQ(reopen().txid, 2U) << "zeros after a whole commit do not undo it";
  EXPECT_THAT(replay(0, 2), ElementsAre("one", "two"));
}

TEST_F(LogTest, ZerosBeforeTheLastCommitAreRefused) {
  const std::filesystem::path file = *log_files().rbegin();
  const std::uintmax_t first = file_size(file);
  append(1, std::string(2000, 'x'));
  decide(1);
  const std::string zeros(file_size(file) - first, '\0');
  append(2, "two");
  decide(2);
  store.reset();
  std::fstream(file).seekp(static_cast<std::streamoff>(first)) << zeros;
  EXPECT_THAT(error_of([&] { reopen(); }), HasSubstr("damaged"));
}

TEST_F(LogTest, DamageBeforeTheLastCommitIsRefused) {
  const std::filesystem::path file = *log_files().rbegin();
  const auto first = static_cast<std::streamoff>(file_size(file));
  append(1, "one");
  decide(1);
  const auto end = static_cast<std::streamoff>(file_size(file));
  append(2, "two");
  decide(2);
  store.reset();

  const auto flip = [&](std::streamoff at) {
    std::fstream bytes(file, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = bytes.seekg(at).get();
    bytes.seekp(at).put(static_cast<char>(byte ^ 0x10));
  };
  for (std::streamoff at = first; at < end; ++at) {
    flip(at);
    ASSERT_THAT(error_of([&] { read_data_directory(data.path()); }), HasSubstr("damaged")) << at;
    flip(at);
  }
  EXPECT_EQ(reopen().txid, 2U);
}

TEST_F(LogTest, TrimmingFreesTheDiskAndKeepsTheRest) {
  const std::string rows(64 << 10, 'x');
  for (TxId txid = 1; txid <= 60; ++txid) {
    append(txid, rows);
    decide(txid);
  }
  ASSERT_GE(log_bytes(), 60 * rows.size());
  store->log().trim(55);
  EXPECT_LT(log_bytes(), 10 * rows.size());
  EXPECT_EQ(reopen().txid, 60U);
  EXPECT_EQ(store->trimmed(), 55U);
  EXPECT_TRUE(replay(55, 60) == std::vector(5, rows));

  store->log().trim(60);
  EXPECT_EQ(reopen().txid, 60U) << "the ledger outlives every delta";
}

}  // namespace
}  // namespace tine::detail
