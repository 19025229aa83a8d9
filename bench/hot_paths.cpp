// Google Benchmark cases for the loops that every record goes through.
#include <benchmark/benchmark.h>

#include <tine/test_driver.hpp>

#include "driver/inputs.hpp"
#include "memory_connectors.hpp"
#include "scratch.hpp"
#include "tine/detail/key_index.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/detail/store.hpp"

namespace tine::bench {
namespace {

/// Enough items that the branch predictor cannot learn them.
constexpr std::int64_t kItems = 1 << 16;

struct Offer {
  std::int64_t auction;
  std::string bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Offer, (), (auction, bidder, price))

std::vector<std::string> many(std::int64_t count, auto make) {
  std::vector<std::string> texts;
  while (std::ssize(texts) < count) texts.push_back(make());
  return texts;
}

std::string user(std::int64_t number) { return "user-" + std::to_string(number); }

std::vector<std::string> users(std::int64_t count) {
  return many(count, [number = 0]() mutable { return user(number++); });
}

std::vector<std::string> zipf_words() {
  return many(kItems, [sentences = Sentences()]() mutable { return sentences.next_word(); });
}

std::vector<std::string> bid_texts() {
  return many(kItems, [bids = Bids(kItems)]() mutable { return bids.next().json(); });
}

void key_index(benchmark::State& state, std::vector<std::string> (*make_keys)()) {
  constexpr std::size_t kChunk = 256;
  const std::vector<std::string> texts = make_keys();
  const std::vector<std::string_view> keys(texts.begin(), texts.end());
  std::array<std::uint32_t, kChunk> numbers{};
  detail::KeyIndex index;
  while (state.KeepRunningBatch(kItems)) {
    for (std::size_t first = 0; first < keys.size(); first += kChunk) {
      index.number(std::span(keys).subspan(first, kChunk), numbers.data());
    }
    index.clear();
  }
}
BENCHMARK_CAPTURE(key_index, zipf_words, zipf_words);
BENCHMARK_CAPTURE(key_index, new_keys, [] { return users(kItems); });

void split_sentence(benchmark::State& state) {
  const auto texts = many(kItems, [sentences = Sentences()]() mutable { return sentences.next(); });
  while (state.KeepRunningBatch(kItems)) {
    for (const std::string& text : texts) {
      for (std::string_view word : split_words(text)) benchmark::DoNotOptimize(word);
    }
  }
}
BENCHMARK(split_sentence);

void json_decode(benchmark::State& state) {
  const std::vector<std::string> texts = bid_texts();
  auto format = json<Offer>();
  while (state.KeepRunningBatch(kItems)) {
    for (const std::string& text : texts) benchmark::DoNotOptimize(format.decode({.value = text}));
  }
}
BENCHMARK(json_decode);

void json_encode(benchmark::State& state) {
  auto format = json<Offer>();
  std::vector<Offer> offers;
  for (const std::string& text : bid_texts()) offers.push_back(format.decode({.value = text}));
  std::string out;
  while (state.KeepRunningBatch(kItems)) {
    out.clear();
    for (const Offer& offer : offers) format.encode(offer, out);
    benchmark::DoNotOptimize(out);
  }
}
BENCHMARK(json_encode);

/// All that a bid's JSON has. Each format's reader takes only an Offer of it.
struct WholeBid {
  std::int64_t auction;
  std::string bidder;
  std::int64_t price;
  Time at;
  std::string channel;
  std::string url;

  BOOST_DESCRIBE_CLASS(WholeBid, (), (auction, bidder, price, at, channel, url), (), ())
};

void avro_decode(benchmark::State& state) {
  SourceOptions source{.registry = detail::memory_registry()};
  auto writer = avro().for_values<WholeBid>();
  writer.connect({.registry = source.registry, .topic = "bids"});
  std::vector<std::string> records;
  for (const std::string& text : bid_texts()) {
    writer.encode(json<WholeBid>().decode({.value = text}), records.emplace_back());
  }
  auto format = avro<Offer>();
  format.configure(source);
  while (state.KeepRunningBatch(kItems)) {
    for (const std::string& bytes : records)
      benchmark::DoNotOptimize(format.decode({.value = bytes}));
  }
}
BENCHMARK(avro_decode);

void avro_encode(benchmark::State& state) {
  auto format = avro().for_values<Offer>();
  format.connect({.registry = detail::memory_registry(), .topic = "offers"});
  std::vector<Offer> offers;
  for (const std::string& text : bid_texts())
    offers.push_back(json<Offer>().decode({.value = text}));
  std::string out;
  while (state.KeepRunningBatch(kItems)) {
    out.clear();
    for (const Offer& offer : offers) format.encode(offer, out);
    benchmark::DoNotOptimize(out);
  }
}
BENCHMARK(avro_encode);

void count_words(Topology& topology) {
  topology.source("sentences")
      .flat_map(split_words)
      .group_by()
      .persistent_aggregate("counts", count());
}

enum class Phase { load, seal };

/// One phase of batches that write scattered rows of a cache, which holds as many as the argument.
void row_cache(benchmark::State& state, Phase timed) {
  constexpr std::int64_t kBatch = 1 << 13;
  constexpr std::size_t kChunk = 256;
  const test::Scratch scratch;
  const auto plan = detail::build_plan("bench", count_words, {});
  const detail::Store store(scratch / "data", {.job = "bench", .states = {plan->states[0].spec}},
                            {});
  const auto view = store.view();
  detail::RowCache cache(0, false, 0, detail::kDefaultShards);

  std::vector<std::string> names = users(state.range(0));
  std::vector<detail::RowKey> keys;
  std::vector<detail::Row*> rows(kBatch);
  std::string changes;
  std::mt19937_64 random(1);
  TxId txid = 0;
  std::size_t next = 0;
  const auto run_batch = [&] {
    using Clock = std::chrono::steady_clock;
    keys.clear();
    while (std::ssize(keys) < kBatch) {
      const std::string& name = names[next++ % names.size()];
      const std::uint64_t hash = detail::stable_hash(name);
      keys.push_back({name, hash, detail::shard_of_hash(hash, detail::kDefaultShards)});
    }
    changes.clear();
    cache.begin(++txid, *view);
    const auto start = Clock::now();
    for (std::size_t first = 0; first < keys.size(); first += kChunk) {
      cache.load(std::span(keys).subspan(first, kChunk), &rows[first]);
    }
    const auto loaded = Clock::now();
    for (detail::Row* const row : rows) cache.put(*row, "1234");
    cache.seal(changes);
    return std::chrono::duration<double>(timed == Phase::load ? loaded - start
                                                              : Clock::now() - loaded);
  };

  while (next < names.size()) run_batch();
  std::ranges::shuffle(names, random);
  while (state.KeepRunningBatch(kBatch)) state.SetIterationTime(run_batch().count());
}
void small_and_large_cache(benchmark::internal::Benchmark* cases) {
  cases->Arg(1 << 14)->Arg(1 << 20)->UseManualTime()->Iterations(1 << 22);
}
BENCHMARK_CAPTURE(row_cache, load, Phase::load)->Apply(small_and_large_cache);
BENCHMARK_CAPTURE(row_cache, put_and_seal, Phase::seal)->Apply(small_and_large_cache);

/// One record from source to synced commit, in a job that has as many keys as the argument.
void tiny_batch(benchmark::State& state) {
  const std::int64_t keys = state.range(0);
  TestDriver job(count_words, {.threads = 2});
  for (std::int64_t key = 0; key < keys; ++key) job.push("sentences", user(key));
  job.commit();
  std::mt19937 random(1);
  while (state.KeepRunning()) {
    job.push("sentences", user(static_cast<std::int64_t>(random()) % keys));
    job.commit();
  }
}
BENCHMARK(tiny_batch)->Arg(1000)->Arg(1'000'000)->UseRealTime()->Iterations(2000);

}  // namespace
}  // namespace tine::bench

BENCHMARK_MAIN();
