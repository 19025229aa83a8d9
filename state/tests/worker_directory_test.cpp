#include "tine/detail/worker_directory.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <random>
#include <set>

#include "scratch.hpp"
#include "tine/detail/changes.hpp"
#include "tine/detail/committed.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::uint32_t kShards = 7;
const Catalog kCatalog{
    .job = "test", .uuid = "one", .shards = kShards, .states = {{"a"}, {"b"}, {"unused"}}};

/// By state and key: the value, and when it is due.
using Rows = std::map<std::pair<StateId, std::string>, std::pair<std::string, Time>>;

bool never() { return false; }
Shard shard_of(std::string_view key) { return shard_of_hash(stable_hash(key), kShards); }
bool owns(Placement placement, std::string_view key) {
  return owner_of(shard_of(key), kShards, placement.workers) == placement.slot;
}

Rows share(Rows rows, Placement placement) {
  std::erase_if(rows, [&](const auto& row) { return !owns(placement, row.first.second); });
  return rows;
}

Rows rows_of(const View& view) {
  Rows rows;
  for (StateId state = 0; state < view.catalog().states.size(); ++state) {
    const auto cursor = scan_all(view, state);
    while (const StoredRow* row = cursor->next()) {
      rows[{state, std::string(row->key)}] = {std::string(row->value), row->due};
    }
  }
  return rows;
}

std::map<fs::path, std::string> files_in(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    std::ostringstream bytes;
    if (entry.is_regular_file()) bytes << std::ifstream(entry.path()).rdbuf();
    files[entry.path()] = bytes.str();
  }
  return files;
}

fs::path largest_table(const fs::path& directory) {
  fs::path largest;
  for (const auto& entry : fs::directory_iterator(directory / "db")) {
    if (entry.path().extension() != ".sst") continue;
    if (largest.empty() || entry.file_size() > fs::file_size(largest)) largest = entry;
  }
  return largest;
}

void flip_byte(const fs::path& file, std::streamoff at) {
  std::fstream bytes(file);
  const int was = bytes.seekg(at).get();
  bytes.seekp(at).put(static_cast<char>(was ^ 1));
}

/// Calls `check` with `copy` made anew from `sound`, each time with one file flipped or cut short.
void for_each_damage(const fs::path& sound, const fs::path& copy,
                     const std::function<void()>& check) {
  std::mt19937 random(7);
  for (const auto& [file, bytes] : files_in(sound)) {
    for (std::size_t trial = 0; trial < std::min<std::size_t>(bytes.size(), 24); ++trial) {
      // The ends of a file are often outside its checksums.
      const std::size_t span =
          trial % 3 == 0 ? std::min<std::size_t>(bytes.size(), 64) : bytes.size();
      const std::size_t at = bytes.size() - 1 - random() % span;
      const bool cut = trial % 4 == 0;
      SCOPED_TRACE(file.string() + (cut ? " cut at " : " flipped at ") + std::to_string(at));
      fs::remove_all(copy);
      fs::copy(sound, copy, fs::copy_options::recursive);
      const fs::path victim = copy / fs::relative(file, sound);
      cut ? fs::resize_file(victim, at) : flip_byte(victim, static_cast<std::streamoff>(at));
      check();
    }
  }
}

class Worker {
 public:
  Worker(const fs::path& path, Placement place, TxId at = 0, const std::vector<fs::path>& from = {})
      : directory(path), placement(place) {
    directory.restore(kCatalog, placement, at, {from.begin(), from.end()}, never);
    open();
  }

  void open(const Catalog& catalog = kCatalog) {
    store = directory.open(catalog, {.on_checkpoint = [this](TxId txid) { task_(txid); }});
  }

  /// Makes random changes to its own keys, and to `model`.
  void run_batch(Rows& model, std::mt19937& random) {
    std::string changes;
    for (int number = 0; number < 400; ++number) {
      const auto state = static_cast<StateId>(number % 2);
      const std::string key = "key" + std::to_string(number);
      if (!owns(placement, key) || random() % 2 == 0) continue;
      const std::string value = std::to_string(1'000'000 + random() % 1'000'000);
      const auto before = model.find({state, key});
      Change change{.row = {key}, .erased = random() % 4 == 0, .existed = before != model.end()};
      if (change.existed) change.was_due = before->second.second;
      model.erase({state, key});
      if (!change.erased) {
        change.row = {key, value, random() % 2 == 0 ? kNotDue : Time(Duration(random() % 100))};
        model[{state, key}] = {value, change.row.due};
      }
      Buffer rows;
      put_change(rows, change);
      put_section(changes, state, shard_of(key), rows.view());
    }
    store->reveal({store->view()->txid() + 1, std::make_shared<const std::string>(changes),
                   std::make_shared<const std::string>()});
  }

  TxId checkpoint(const fs::path& snapshot = {}, const fs::path& previous = {}) {
    const auto done = std::make_shared<std::packaged_task<TxId(TxId)>>([&](TxId txid) {
      const Location shared = previous.empty() ? Location() : previous;
      if (const auto damage =
              snapshot.empty() ? nullptr : store->capture()->write(snapshot, shared))
        std::rethrow_exception(damage);
      return txid;
    });
    auto result = done->get_future();
    task_ = [done](TxId txid) { (*std::shared_ptr(done))(txid); };
    store->checkpoint_now();
    return result.get();
  }

  void expect(const Rows& model) const {
    const Rows own = share(model, placement);
    const auto view = store->view();
    EXPECT_EQ(rows_of(*view), own);
    EXPECT_TRUE(view->is_empty(2));
    std::multiset<std::string> due;
    for (const auto& [key, row] : own) {
      if (row.second != kNotDue) due.insert(key.second);
    }
    std::vector<std::string> found;
    for (Shard shard = 0; shard < kShards; ++shard) {
      for (const StateId state : {0, 1}) view->due_keys(state, shard, {Time::min()}, 256, found);
    }
    EXPECT_EQ(std::multiset(found.begin(), found.end()), due);
  }

 private:
  std::function<void(TxId)> task_;

 public:
  WorkerDirectory directory;
  Placement placement;
  std::unique_ptr<Store> store;
};

class WorkerDirectoryTest : public testing::Test {
 protected:
  /// Leaves a snapshot of the only worker at txid 2.
  fs::path one_snapshot() {
    Worker worker(home / "first", {});
    worker.run_batch(model, random);
    worker.run_batch(model, random);
    worker.checkpoint(home / "shared/epoch/2");
    return home / "shared/epoch/2";
  }

  test::Scratch home;
  Rows model;
  std::mt19937 random{1};
};

TEST_F(WorkerDirectoryTest, ReopensAtItsCheckpointUnderACatalogThatGrew) {
  EXPECT_FALSE(WorkerDirectory(home / "w").held());
  Worker worker(home / "w", {3, 1, 2}, 40);
  EXPECT_EQ(worker.checkpoint(), 40);
  worker.run_batch(model, random);
  EXPECT_EQ(worker.checkpoint(), 41);
  EXPECT_EQ(worker.checkpoint(), 41);
  Rows later = model;
  worker.run_batch(later, random);
  worker.store.reset();

  const WorkerDisk disk = worker.directory.held().value();
  EXPECT_EQ(disk.uuid, "one");
  EXPECT_EQ(disk.placement, (Placement{3, 1, 2}));
  EXPECT_EQ(disk.checkpointed, 41);
  Catalog grown = kCatalog;
  grown.states.push_back({"new"});
  grown.sinks = {"out"};
  worker.open(grown);
  EXPECT_EQ(worker.store->catalog().state("new"), 3);
  worker.expect(model);
  worker.store.reset();
  EXPECT_THAT(error_of([&] { worker.open(); }), HasSubstr("its state \"new\""));
  grown.uuid = "two";
  EXPECT_THAT(error_of([&] { worker.open(grown); }), HasSubstr("UUID one"));
}

TEST_F(WorkerDirectoryTest, KeepsRowsAndDueTimesThroughRescalesAndLostDisks) {
  std::vector<fs::path> snapshots;
  TxId txid = 0;
  Placement placement;
  for (const std::uint32_t workers : {1, 3, 3, 2, 7, 1}) {
    placement.layout += workers == placement.workers ? 0 : 1;
    placement.workers = workers;
    const auto before = txid == 0 ? decltype(files_in({})){} : files_in(home / "shared");
    std::vector<fs::path> next;
    for (placement.slot = 0; placement.slot < workers; ++placement.slot) {
      const std::string slot = std::to_string(placement.slot);
      Worker worker(home / slot, placement, txid, snapshots);
      EXPECT_EQ(worker.store->checkpointed(), txid);
      worker.expect(model);
      worker.run_batch(model, random);
      worker.checkpoint();
      worker.run_batch(model, random);
      next.push_back(home / "shared" / std::to_string(txid) / slot);
      worker.checkpoint(next.back(), snapshots.empty() ? "" : snapshots[0]);
      worker.expect(model);
    }
    auto after = files_in(home / "shared");
    std::erase_if(after, [&](const auto& file) {
      return file.first.string().starts_with(next[0].parent_path().string());
    });
    EXPECT_TRUE(after == before) << "a snapshot changed";
    snapshots.assign(next.rbegin(), next.rend());
    txid += 2;
  }
  EXPECT_GT(model.size(), 200);
}

TEST_F(WorkerDirectoryTest, SharesOnlyTheSameFilesAndOutlivesTheSnapshotBefore) {
  const fs::path first = one_snapshot();
  const auto later = [&](const char* name) { return home / "shared/later" / name; };
  Worker restored(home / "restored", {}, 2, {first});
  restored.checkpoint(later("second"), first);
  const fs::path table = largest_table(first).filename();
  EXPECT_FALSE(fs::exists(later("second") / "db" / table));

  // Another history has files of the same names.
  Rows other;
  Worker rival(home / "rival", {});
  rival.run_batch(other, random);
  rival.run_batch(other, random);
  rival.checkpoint(later("third"), first);
  ASSERT_EQ(largest_table(later("third")).filename(), table);
  Worker(home / "check", {}, 2, {later("third")}).expect(other);

  delete_snapshots(home / "shared", {"epoch/2"}, {later("second")});
  EXPECT_FALSE(has_manifest(first));
  Worker(home / "check", {}, 2, {later("second")}).expect(model);
  rival.checkpoint(later("fourth"), first);
  delete_snapshots(home / "shared", {"epoch/2", "later/second"}, {later("fourth")});
  EXPECT_FALSE(fs::exists(home / "shared/epoch"));
  Worker(home / "check", {}, 2, {later("fourth")}).expect(other);
}

TEST_F(WorkerDirectoryTest, ASnapshotThatWasBegunBeforeGetsFilesOfItsOwn) {
  const fs::path snapshot = one_snapshot();
  fs::resize_file(snapshot / "SNAPSHOT", 5);
  Worker(home / "again", {}, 0).checkpoint(snapshot);
  fs::remove_all(snapshot / "db");
  Worker(home / "check", {}, 0, {snapshot}).expect({});
}

TEST_F(WorkerDirectoryTest, ACaptureKeepsItsFilesByNameWhileCompactionsReplaceThem) {
  Worker worker(home / "data", {});
  worker.run_batch(model, random);
  const TxId txid = worker.checkpoint();
  const Rows captured = model;
  const fs::path table = largest_table(home / "data");
  auto capture = worker.store->capture();
  // More than may wait for a compaction.
  for (int checkpoints = 0; checkpoints < 80; ++checkpoints) {
    worker.run_batch(model, random);
    worker.checkpoint();
  }
  EXPECT_TRUE(fs::exists(table));
  ASSERT_EQ(capture->write(home / "snapshot", {}), nullptr);
  capture.reset();
  EXPECT_FALSE(fs::exists(table));
  Worker(home / "restored", {}, txid, {home / "snapshot"}).expect(captured);
}

TEST_F(WorkerDirectoryTest, NamesASnapshotThatIsMissingDamagedOrAnother) {
  const fs::path good = one_snapshot();
  const fs::path bad = home / "bad";
  WorkerDirectory directory(home / "w");
  const auto restore = [&](Placement placement, TxId at = 2, const Catalog& catalog = kCatalog) {
    return error_of([&] { directory.restore(catalog, placement, at, {bad}, never); });
  };
  EXPECT_THAT(restore({}), HasSubstr(bad.string() + ": it is missing"));
  for (const auto& [file, bytes] : files_in(good)) {
    if (bytes.empty()) continue;
    for (const bool remove : {false, true}) {
      fs::remove_all(bad);
      fs::copy(good, bad, fs::copy_options::recursive);
      const fs::path victim = bad / fs::relative(file, good);
      remove ? (void)fs::remove(victim) : flip_byte(victim, 9);
      EXPECT_THAT(restore({}), HasSubstr(bad.string())) << victim;
      // A rewrite does not read what later files have replaced.
      if (remove || file.extension() != ".sst" || file == largest_table(good)) {
        EXPECT_THAT(restore({.layout = 1}), HasSubstr(bad.string())) << victim;
      }
      EXPECT_FALSE(directory.held());
    }
  }
  fs::remove_all(bad);
  Worker(home / "half", {1, 0, 2}, 2, {good}).checkpoint(bad);
  EXPECT_THAT(restore({}), HasSubstr("holds shard 4"));
  EXPECT_THAT(restore({1, 0, 2}, 3), HasSubstr("at txid 2, not 3"));
  Catalog other = kCatalog;
  other.uuid = "two";
  EXPECT_THAT(restore({1, 0, 2}, 2, other), HasSubstr("UUID one"));
}

TEST_F(WorkerDirectoryTest, LaterSnapshotsOutgrowDamageInAFileThatTheyShare) {
  Worker worker(home / "first", {});
  worker.run_batch(model, random);
  const auto numbered = [&](int number) { return home / ("shared/" + std::to_string(number)); };
  worker.checkpoint(numbered(0));
  flip_byte(largest_table(numbered(0)), 100);
  constexpr int kLast = 40;
  testing::internal::CaptureStderr();
  for (int next = 1; next <= kLast; ++next) worker.checkpoint(numbered(next), numbered(next - 1));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(".sst fails its checksum"));
  EXPECT_THROW(check_snapshot_contents(numbered(0)), Error);
  EXPECT_NO_THROW(check_snapshot_contents(numbered(kLast)));
}

TEST_F(WorkerDirectoryTest, ADamagedSnapshotIsRefusedOrRestoresExactly) {
  const fs::path bad = home / "bad";
  for_each_damage(one_snapshot(), bad, [&] {
    EXPECT_THAT(error_of([&] { check_snapshot_contents(bad); }), HasSubstr("damaged"));
    try {
      fs::remove_all(home / "rescaled");
      Worker(home / "rescaled", {.layout = 1}, 2, {bad}).expect(model);
    } catch (const Error& refusal) {
      EXPECT_THAT(refusal.what(), AllOf(HasSubstr(bad.string()), HasSubstr("damaged")));
    }
  });
}

TEST_F(WorkerDirectoryTest, ADamagedDirectoryIsNoticedOrHoldsAWholeCheckpoint) {
  std::vector<Rows> by_txid{model};
  {
    Worker worker(home / "sound", {});
    for (int batch = 0; batch < 2; ++batch) {
      worker.run_batch(model, random);
      worker.checkpoint();
      by_txid.push_back(model);
    }
  }
  int noticed = 0;
  for_each_damage(home / "sound", home / "bad", [&] {
    try {
      WorkerDirectory directory(home / "bad");
      const auto held = directory.held();
      noticed += held ? 0 : 1;
      if (!held) return;
      EXPECT_EQ(rows_of(*directory.open(kCatalog, {})->view()), by_txid.at(held->checkpointed));
    } catch (const Error& refusal) {
      EXPECT_THAT(refusal.what(), testing::ContainsRegex("bad: it (is damaged|has format)"));
      ++noticed;
    }
  });
  EXPECT_GE(noticed, 50);
}

TEST_F(WorkerDirectoryTest, ARestoreCutShortLeavesTheOldContentsOrNone) {
  const fs::path snapshot = one_snapshot();
  WorkerDirectory directory(home / "w");
  for (const Placement placement : {Placement{}, Placement{1, 1, 2}}) {
    int steps = 0;
    for (;; ++steps) {
      directory.restore(kCatalog, {9, 0, 1}, 1, {}, never);
      try {
        int left = steps;
        directory.restore(kCatalog, placement, 2, {snapshot}, [&] { return left-- == 0; });
        break;
      } catch (const Retry&) {
        const auto held = directory.held();
        ASSERT_TRUE(held ? held->placement.layout == 9 : steps > 0);
      }
    }
    EXPECT_GT(steps, 2);
    EXPECT_EQ(rows_of(*directory.open(kCatalog, {})->view()), share(model, placement));
  }
}

TEST_F(WorkerDirectoryTest, ADamagedSnapshotDoesNotCostADiskItsContents) {
  const fs::path snapshot = one_snapshot();
  WorkerDirectory directory(home / "w");
  directory.restore(kCatalog, {}, 2, {snapshot}, never);
  flip_byte(largest_table(snapshot), 9);
  EXPECT_THAT(error_of([&] {
                directory.restore(kCatalog, {1, 0, 2}, 2, {snapshot}, never);
              }),
              HasSubstr("fails its checksum"));
  EXPECT_EQ(rows_of(*directory.open(kCatalog, {})->view()), model);
}

TEST_F(WorkerDirectoryTest, AFailedSnapshotLeavesNothingAndHarmsNothing) {
  Worker worker(home / "w", {});
  worker.run_batch(model, random);
  std::ofstream(home / "file") << "in the way";
  EXPECT_THAT(error_of([&] { worker.checkpoint(home / "file/1"); }),
              HasSubstr("cannot write the snapshot " + (home / "file/1").string()));
  worker.expect(model);
  flip_byte(largest_table(home / "w"), 9);
  EXPECT_THAT(error_of([&] { worker.checkpoint(home / "shared/1"); }), HasSubstr("damaged"));
  EXPECT_FALSE(fs::exists(home / "shared/1"));
}

TEST_F(WorkerDirectoryTest, ADamagedDirectoryHoldsNothingAndCanBeRestored) {
  const fs::path snapshot = one_snapshot();
  const fs::path path = home / "w";
  WorkerDirectory directory(path);
  const std::vector<std::function<void()>> damages = {
      [&] { fs::remove(largest_table(path)); }, [&] { fs::resize_file(largest_table(path), 100); },
      [&] { fs::remove(path / "db/CURRENT"); }, [&] { fs::remove_all(path / "db"); },
      [&] { flip_byte(path / "FORMAT", 0); }};
  for (const auto& damage : damages) {
    directory.restore(kCatalog, {}, 2, {snapshot}, never);
    ASSERT_TRUE(directory.held());
    damage();
    testing::internal::CaptureStderr();
    EXPECT_NO_THROW(EXPECT_FALSE(directory.held()));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("damaged"));
  }
}

TEST_F(WorkerDirectoryTest, RefusesWhatIsNotItsOwnAndIsRefusedByAnEmbeddedJob) {
  Store(home / "embedded", kCatalog, {}).ledger().raise_epoch();
  fs::create_directory(home / "notes");
  std::ofstream(home / "notes/db") << "mine";
  one_snapshot();
  const auto before = files_in(home.path());
  EXPECT_THAT(error_of([&] { WorkerDirectory(home / "embedded"); }),
              HasSubstr("without --cluster"));
  EXPECT_THAT(error_of([&] { WorkerDirectory(home / "notes"); }), HasSubstr("other files"));
  EXPECT_THAT(error_of([&] { Store(home / "first", kCatalog, {}); }),
              HasSubstr("worker of a cluster"));
  const WorkerDirectory holder(home / "first");
  EXPECT_TRUE(holder.held());
  EXPECT_THAT(error_of([&] { WorkerDirectory(home / "first"); }), HasSubstr("locked"));
  EXPECT_TRUE(files_in(home.path()) == before);
}

TEST_F(WorkerDirectoryTest, ADumpGivesItsShardsOnlyIfAskedAndSaysSo) {
  Worker(home / "w", {1, 1, 2}, 2, {one_snapshot()}).expect(model);
  EXPECT_THAT(error_of([&] { read_data_directory(home / "w"); }), HasSubstr("--share"));
  testing::internal::CaptureStderr();
  const Committed dumped = read_data_directory(home / "w", true);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("shards 4 to 6 of 7"), HasSubstr("txid 2")));
  EXPECT_EQ(dumped.view->txid(), 2);
  EXPECT_EQ(rows_of(*dumped.view), share(model, {1, 1, 2}));
}

}  // namespace
}  // namespace tine::detail
