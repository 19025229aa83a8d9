#include "cluster/stored_ledger.hpp"

#include <gmock/gmock.h>

#include <random>
#include <utility>

#include "moving_progress.hpp"
#include "scratch.hpp"

// The cluster tests run it on ZooKeeper. These need to choose the order of every call.
namespace tine::detail {
namespace {

class ValuesInMemory final : public Registry {
 public:
  std::optional<Value> read(const std::string& name) override {
    before_call();
    return values.contains(name) ? std::optional(values[name]) : std::nullopt;
  }
  std::optional<Version> write(const std::string& name, std::string_view bytes,
                               std::optional<Version> expected) override {
    before_call();
    const auto land = [this, name, value = std::string(bytes), expected] {
      const auto now = values.contains(name) ? std::optional(values[name].version) : std::nullopt;
      if (now != expected) return std::optional<Version>();
      written += value.size();
      values[name] = {value, ++last_version_};
      after_write(name);
      return std::optional(last_version_);
    };
    if (!delays()) return land();
    delayed.emplace_back(land);
    throw Retry("there was no answer");
  }
  MemberId join(std::string_view /*bytes*/) override { throw Error("a ledger has no members"); }
  std::vector<std::pair<MemberId, std::string>> members() override { return {}; }
  bool evict(MemberId /*member*/) override { return false; }
  bool expired() const override { return false; }

  std::map<std::string, Value> values;
  std::size_t written = 0;
  std::function<void()> before_call = [] {};
  std::function<void(const std::string&)> after_write = [](const std::string&) {};
  std::function<bool()> delays = [] { return false; };
  std::vector<std::function<void()>> delayed;

 private:
  Version last_version_ = 0;
};

ClusterRecord record_of(std::int32_t partitions) {
  return {.entry = {.progress = progress_of(partitions)}, .layout = {.snapshots = {{}}}};
}

/// For 3,000 commits of the partitions that `next` gives, after one in which all have moved.
std::size_t bytes_of_commits(std::int32_t partitions, const std::function<std::size_t()>& next) {
  ValuesInMemory registry;
  StoredLedger ledger(registry);
  ledger.create(record_of(partitions));
  ClusterRecord record = ledger.read().value();
  for (std::int32_t id = 0; id < partitions; ++id) read_a_record(record.entry.progress, id);
  std::vector<std::int64_t> offsets(partitions, 1);
  for (int batch = -2; batch < 3000; ++batch) {
    if (batch == 0) registry.written = 0;
    const std::size_t id = next();
    read_a_record(record.entry.progress, id);
    ++offsets[id];
    EXPECT_TRUE(ledger.write(record, ledger.version()));
  }
  EXPECT_EQ(offsets_in(StoredLedger(registry).read()->entry.progress), offsets);
  EXPECT_LT(registry.values.size(), 12U);
  return registry.written;
}

TEST(StoredLedger, ACommitGrowsWithThePartitionsThatMoved) {
  std::mt19937 random(1);
  const std::size_t few = bytes_of_commits(4, [&] { return random() % 3; });
  EXPECT_LT(bytes_of_commits(2000, [&] { return random() % 3; }), 2 * few);
  // A whole entry would take 400 times as much.
  EXPECT_LT(bytes_of_commits(2000, [&] { return random() % 2000; }), 5 * few);
}

/// Coordinators take over from each other between any two calls, and their writes may land late.
class Rivalry {
 public:
  explicit Rivalry(unsigned seed) : random_(seed) {
    StoredLedger(registry_).create(record_of(kPartitions));
    registry_.delays = [&] { return random_() % 25 == 0; };
    registry_.before_call = [&] {
      if (checking_ || random_() % 12 != 0) return;
      if (random_() % 2 == 0 || registry_.delayed.empty()) return commit_some();
      std::ranges::shuffle(registry_.delayed, random_);
      const auto land = registry_.delayed.back();
      registry_.delayed.pop_back();
      land();
    };
    registry_.after_write = [&](const std::string& name) {
      layers += static_cast<int>(name != "ledger");
      checking_ = true;
      const LedgerEntry entry = StoredLedger(registry_).read()->entry;
      EXPECT_EQ(offsets_in(entry.progress), model_.at(entry.txid));
      checking_ = false;
    };
  }

  void commit_some() {
    Rival& rival = rivals_[random_() % rivals_.size()];
    if (std::exchange(rival.busy, true)) return;
    try {
      for (auto left = 1 + random_() % 8; left > 0; --left) commit(rival);
    } catch (const Retry&) {
      rival.record.reset();
    }
    rival.busy = false;
  }

  int layers = 0;

 private:
  static constexpr int kPartitions = 60;

  struct Rival {
    StoredLedger ledger;
    std::optional<ClusterRecord> record;
    bool busy = false;
  };

  void commit(Rival& rival) {
    if (!rival.record) rival.record = rival.ledger.read();
    LedgerEntry& entry = rival.record->entry;
    std::vector<std::int64_t> offsets = model_.at(entry.txid);
    for (auto moved = random_() % 3 == 0 ? 60 : 1; moved > 0; --moved) {
      const std::size_t id = random_() % kPartitions;
      read_a_record(entry.progress, id);
      ++offsets[id];
    }
    entry.txid = model_.size();
    model_.push_back(std::move(offsets));
    if (!rival.ledger.write(*rival.record, rival.ledger.version())) rival.record.reset();
  }

  std::mt19937 random_;
  ValuesInMemory registry_;
  std::array<Rival, 3> rivals_{
      {{StoredLedger(registry_)}, {StoredLedger(registry_)}, {StoredLedger(registry_)}}};
  /// The offsets of every entry that anyone has tried to write, each under a txid of its own.
  std::vector<std::vector<std::int64_t>> model_{std::vector<std::int64_t>(kPartitions)};
  bool checking_ = false;
};

TEST(StoredLedger, NoRivalHarmsALayerInUse) {
  Rivalry rivalry(1);
  for (int turn = 0; turn < 2000 && !HasFailure(); ++turn) rivalry.commit_some();
  EXPECT_GT(rivalry.layers, 100);
}

TEST(StoredLedger, ALayerThatIsLostOrOldIsRefused) {
  ValuesInMemory registry;
  StoredLedger ledger(registry);
  ledger.create(record_of(200));
  const ClusterRecord record = ledger.read().value();
  for (int write = 0; write < 2; ++write) ledger.write(record, ledger.version());
  ++registry.values.at("progress-0").bytes.back();
  EXPECT_THAT(test::error_of([&] { ledger.read(); }), testing::HasSubstr("progress-0"));
  registry.values.erase("progress-0");
  EXPECT_THAT(test::error_of([&] { ledger.read(); }), testing::HasSubstr("progress-0"));
}

}  // namespace
}  // namespace tine::detail
