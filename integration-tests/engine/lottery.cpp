#include "lottery.hpp"

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <fstream>
#include <random>

#include "tine/formats/json.hpp"
#include "tine/topology.hpp"

namespace tine::test {
namespace {

struct Ticket {
  std::int64_t id;
  std::int64_t key;
  std::int64_t amount;
};
BOOST_DESCRIBE_STRUCT(Ticket, (), (id, key, amount))

using Sums = std::map<std::int64_t, std::int64_t>;
/// By txid, as the sink holds it. The last is its cursor.
using Delivered = std::map<TxId, std::vector<Ticket>>;
/// A txid, with the sums by id and by key.
using Snapshot = std::tuple<TxId, Sums, Sums>;

/// Unseeded, since the point is that a replay differs.
std::int64_t draw(std::int64_t most) {
  thread_local std::mt19937_64 random{std::random_device()()};
  return std::uniform_int_distribution<std::int64_t>(1, most)(random);
}

template <class T>
void save(const std::filesystem::path& path, const T& value) {
  const std::string draft = path.string() + ".draft";
  std::ofstream(draft, std::ios::binary) << detail::encoded(value);
  std::filesystem::rename(draft, path);
}

template <class T>
T load(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return file ? detail::decoded<T>(std::string(std::istreambuf_iterator(file), {})) : T{};
}

class CountingReader final : public PartitionReader {
 public:
  CountingReader(const Lottery& lottery, std::int32_t partition, std::int64_t offset,
                 std::function<void()> wake)
      : lottery_(lottery), partition_(partition), next_(offset), wake_(std::move(wake)) {
    arrive();
  }

  std::span<const RawRecord> read(std::size_t limit) override {
    texts_.clear();
    chunk_.clear();
    for (; fetched() > 0 && chunk_.size() < limit; ++next_) {
      texts_.push_back(std::to_string(next_ * Lottery::kPartitions + partition_));
      chunk_.push_back({.value = texts_.back(), .offset = next_});
    }
    return chunk_;
  }

  /// It is asked once a batch has read, so this is where the next batch's records arrive.
  Position position() override {
    arrive();
    if (!caught_up()) wake_();
    return {next_};
  }
  std::int64_t lag() override {
    return lottery_.fetches_slowly ? lottery_.length - next_ : fetched();
  }
  bool caught_up() override { return next_ == lottery_.length; }

 private:
  std::int64_t fetched() const { return std::min(arrived_, lottery_.length.load()) - next_; }
  void arrive() { arrived_ = next_ + draw(20); }

  const Lottery& lottery_;
  std::int32_t partition_;
  std::int64_t next_;
  std::int64_t arrived_ = 0;
  std::function<void()> wake_;
  std::deque<std::string> texts_;
  std::vector<RawRecord> chunk_;
};

class CountingSource final : public Source {
 public:
  CountingSource(Lottery& lottery, const SourceOptions& options)
      : lottery_(lottery), wake_(options.wake) {}

  std::vector<Partition> partitions() override {
    ++lottery_.polls;
    return {{"numbers", 0}, {"numbers", 1}, {"numbers", 2}};
  }
  Position start(const Partition& /*partition*/, const Start& /*start*/) override { return {}; }
  std::unique_ptr<PartitionReader> open(const Partition& partition, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<CountingReader>(lottery_, partition.number, position.offset, wake_);
  }

 private:
  Lottery& lottery_;
  std::function<void()> wake_;
};

class TicketSink final : public Sink {
 public:
  TicketSink(Lottery& lottery, std::filesystem::path path)
      : lottery_(lottery), path_(std::move(path)) {}

  std::optional<TxId> open() override {
    require_presence();
    held_ = load<Delivered>(path_);
    return held_.empty() ? std::nullopt : std::optional(held_.rbegin()->first);
  }

  std::optional<TxId> begun() const override { return lottery_.sink_begun; }

  void write(std::span<const OutputBatch* const> batches) override {
    require_presence();
    for (const OutputBatch* batch : batches) {
      if (!held_.empty() && batch->txid() <= held_.rbegin()->first) {
        throw Error("it was given a txid at or below its cursor");
      }
      std::vector<Ticket>& tickets = held_[batch->txid()];
      batch->for_each([&](const RawRecord& row) { tickets.push_back(format_.decode(row)); });
    }
    save(path_, held_);
  }

  void write_gathering(Batches batches, const std::function<Batches()>& gather) override {
    if (lottery_.on_gathered) {
      batches = gather();
      lottery_.on_gathered();
    }
    write(batches);
  }

 private:
  void require_presence() {
    if (!lottery_.sink_away) return;
    ++lottery_.sink_failures;
    throw Retry("it is away");
  }

  Lottery& lottery_;
  std::filesystem::path path_;
  Delivered held_;
  decltype(json<Ticket>()) format_;
};

void build(Topology& topology, const Lottery& lottery) {
  const auto tickets = topology.source("in", json<std::int64_t>()).map([&](std::int64_t number) {
    lottery.on_draw(number);
    return Ticket{number, draw(300), draw(1'000'000'000)};
  });
  const auto amounts = sum(&Ticket::amount);
  const auto by_id = tickets.group_by(&Ticket::id).persistent_aggregate("by-id", amounts);
  const auto by_key = tickets.group_by(&Ticket::key).persistent_aggregate("by-key", amounts);
  tickets.sink("out", json(), [&](const Ticket&) { return std::string(lottery.padding, 'x'); });

  const auto call = topology.drpc("difference");
  const auto signed_sums = [&](const auto& table, std::int64_t sign) {
    return call.state_scan(table).map([sign](const auto& row) { return sign * row.second.value; });
  };
  signed_sums(by_id, 1).merge(signed_sums(by_key, -1)).aggregate(sum());
}

Sums read_state(const detail::View& view, std::string_view name) {
  Sums sums;
  const auto rows = scan_all(view, view.catalog().state(name));
  while (const detail::StoredRow* row = rows->next()) {
    sums[detail::decoded_key<std::int64_t>(row->key)] = detail::decoded<std::int64_t>(row->value);
  }
  return sums;
}

Snapshot snapshot_of(const detail::View& view) {
  return {view.txid(), read_state(view, "by-id"), read_state(view, "by-key")};
}

/// The states that this output implies.
Snapshot snapshot_of(const Delivered& delivered, TxId through) {
  Sums by_id;
  Sums by_key;
  for (auto batch = delivered.begin(); batch != delivered.upper_bound(through); ++batch) {
    for (const Ticket& ticket : batch->second) {
      by_id[ticket.id] += ticket.amount;
      by_key[ticket.key] += ticket.amount;
    }
  }
  return {through, by_id, by_key};
}

}  // namespace

Lottery::Lottery(const std::filesystem::path& directory)
    : plan(detail::build_plan("lottery", [this](Topology& job) { build(job, *this); }, {})),
      options{.data = directory / "data",
              .threads = 2,
              .memory = detail::kMinimumMemory,
              .shards = 8,
              .checkpoint_bytes = 2048,
              .cache_bytes = 8192,
              .env = disk.env()},
      directory_(directory) {
  options.sources["in"] = [this](const SourceOptions& given) {
    return std::make_unique<CountingSource>(*this, given);
  };
  options.sinks["out"] = [this](const SinkOptions& /*given*/) {
    return std::make_unique<TicketSink>(*this, directory_ / "out");
  };
}

detail::Engine& Lottery::start() { return engine.emplace(plan, options); }

void Lottery::witness() const {
  auto seen = load<std::vector<Snapshot>>(directory_ / "seen");
  seen.push_back(snapshot_of(*engine->latest().get().view));
  save(directory_ / "seen", seen);
}

void Lottery::finish(std::int64_t more) {
  options.until_caught_up = true;
  const detail::Committed recovered = start().latest().get();
  length = 0;
  for (const detail::PartitionProgress& partition : recovered.progress->partitions) {
    length = std::max(length.load(), partition.position.offset + more);
  }
  expect_consistent(recovered);
  witness();
  engine->run();
  witness();

  const auto delivered = load<Delivered>(directory_ / "out");
  std::array<std::int64_t, kPartitions> next{};
  for (const auto& [txid, tickets] : delivered) {
    for (const Ticket& ticket : tickets) {
      ASSERT_EQ(ticket.id / kPartitions, next.at(ticket.id % kPartitions)++) << "txid " << txid;
    }
  }
  for (const std::int64_t count : next) EXPECT_EQ(count, length);

  TxId highest = 0;
  for (const Snapshot& seen : load<std::vector<Snapshot>>(directory_ / "seen")) {
    const TxId txid = std::get<0>(seen);
    ASSERT_GE(txid, std::exchange(highest, txid)) << "a query saw the txid go back";
    ASSERT_TRUE(seen == snapshot_of(delivered, txid)) << "state and output differ at txid " << txid;
  }
}

void Lottery::expect_consistent(const detail::Committed& committed) {
  const auto [txid, by_id, by_key] = snapshot_of(*committed.view);
  std::int64_t balance = 0;
  for (const auto& [key, amount] : by_key) balance += amount;
  std::array<std::int64_t, kPartitions> next{};
  for (const auto& [id, amount] : by_id) {
    balance -= amount;
    ASSERT_EQ(id / kPartitions, next.at(id % kPartitions)++) << "txid " << txid;
  }
  EXPECT_EQ(balance, 0) << "txid " << txid;
  for (const detail::PartitionProgress& known : committed.progress->partitions) {
    EXPECT_EQ(known.position.offset, next.at(known.partition.number)) << "txid " << txid;
  }
}

std::int64_t Lottery::committed_records() const {
  const auto progress = engine->latest().get().progress;
  std::int64_t records = 0;
  for (const auto& partition : progress->partitions) records += partition.position.offset;
  return records;
}

std::int64_t Lottery::delivered_records() const {
  std::int64_t records = 0;
  for (const auto& [txid, tickets] : load<Delivered>(directory_ / "out")) {
    records += std::ssize(tickets);
  }
  return records;
}

}  // namespace tine::test
