// Runs jobs with and without metrics, turn about, and prints how their rates compare. The input is
// in memory, so that no broker's cost hides that of the metrics.
#include <fmt/core.h>

#include <condition_variable>
#include <thread>
#include <tine/trident.hpp>

#include "driver/inputs.hpp"
#include "scratch.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/job_status.hpp"

namespace tine::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Texts = std::vector<std::string>;

constexpr std::size_t kTexts = 1 << 16;
constexpr std::size_t kPairs = 41;
/// Five times as often as the console's page.
constexpr std::chrono::milliseconds kStatusInterval(200);

/// Gives the same texts over and over.
class Repeater final : public PartitionReader {
 public:
  Repeater(const Texts& texts, std::int64_t from, std::int64_t end)
      : texts_(texts), next_(from), end_(end) {}

  std::span<const RawRecord> read(std::size_t limit) override {
    for (chunk_.clear(); chunk_.size() < limit && next_ < end_; ++next_) {
      chunk_.push_back(
          {.value = texts_[static_cast<std::size_t>(next_) % kTexts], .offset = next_});
    }
    return chunk_;
  }
  Position position() override { return {next_}; }
  std::int64_t lag() override { return end_ - next_; }
  bool caught_up() override { return next_ == end_; }

 private:
  const Texts& texts_;
  std::int64_t next_;
  std::int64_t end_;
  std::vector<RawRecord> chunk_;
};

class RepeatingSource final : public Source {
 public:
  RepeatingSource(const Texts& texts, std::int64_t records) : texts_(texts), records_(records) {}

  std::vector<Partition> partitions() override { return {{"memory", 0}}; }
  Position start(const Partition& /*partition*/, const Start& /*start*/) override { return {}; }
  std::unique_ptr<PartitionReader> open(const Partition& /*partition*/, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<Repeater>(texts_, position.offset, records_);
  }

 private:
  const Texts& texts_;
  std::int64_t records_;
};

struct Offer {
  std::string bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Offer, (), (bidder, price))

void words(Topology& topology) {
  topology.source("in").flat_map(split_words).group_by().persistent_aggregate("counts", count());
}

/// The worst case: a filter of values that hold strings passes them on in chunks of one or two.
void sieve(Topology& topology) {
  const bool counts = topology.param<bool>("counts", false);
  topology.source("in", json<Offer>())
      .filter([counts, dear = Counter("dear")](const Offer& offer) {
        if (counts && offer.price >= 5000) dear.add();
        return offer.price >= 5000;
      })
      .group_by(&Offer::bidder)
      .persistent_aggregate("spend", sum(&Offer::price));
}

double seconds_to_run(const std::shared_ptr<const detail::Plan>& plan, const Texts& texts,
                      std::int64_t records, bool metered) {
  const test::Scratch scratch;
  detail::EngineOptions options{.data = scratch / "data", .until_caught_up = true};
  options.sources["in"] = [&](const SourceOptions& /*options*/) {
    return std::make_unique<RepeatingSource>(texts, records);
  };
  if (metered) options.meters = detail::make_meters();
  detail::Engine engine(plan, options);
  const std::jthread watcher([&](const std::stop_token& stop) {
    std::mutex mutex;
    for (std::unique_lock lock(mutex); metered && !stop.stop_requested();) {
      detail::embedded_status(*plan, engine.latest().get(), options.meters.get());
      std::condition_variable_any().wait_for(lock, stop, kStatusInterval, [] { return false; });
    }
  });
  const auto start = Clock::now();
  engine.run();
  const std::chrono::duration<double> took = Clock::now() - start;
  if (engine.latest().get().progress->counters.at("records") != static_cast<std::uint64_t>(records))
    throw Error("a run did not read all of its input");
  return took.count();
}

/// Prints the name, the rate without metrics, and the quartiles of the ratio of the rates.
void compare(std::string_view name, void (*build)(Topology&),
             const std::map<std::string, std::string>& metered_params, const Texts& texts,
             std::int64_t records) {
  const std::array plans{detail::build_plan("bench", build, {}),
                         detail::build_plan("bench", build, metered_params)};
  std::vector<double> rates;
  std::vector<double> ratios;
  while (ratios.size() < kPairs) {
    std::array<double, 2> seconds{};
    const bool metered_first = ratios.size() % 2 == 0;
    for (const bool metered : {metered_first, !metered_first}) {
      seconds[metered] = seconds_to_run(plans[metered], texts, records, metered);
    }
    rates.push_back(static_cast<double>(records) / seconds[0]);
    ratios.push_back(seconds[0] / seconds[1]);
  }
  std::ranges::sort(rates);
  std::ranges::sort(ratios);
  fmt::print("{} {:.0f} {:.4f} {:.4f} {:.4f}\n", name, rates[kPairs / 2], ratios[kPairs / 4],
             ratios[kPairs / 2], ratios[3 * kPairs / 4]);
}

void compare_all(std::int64_t records) {
  Texts sentences;
  for (Sentences made; sentences.size() < kTexts;) sentences.push_back(made.next());
  Texts bids;
  for (Bids made(kTexts); bids.size() < kTexts;) bids.push_back(made.next().json());
  compare("words", words, {}, sentences, records);
  compare("sieve", sieve, {}, bids, records);
  compare("sieve-with-counter", sieve, {{"counts", "true"}}, bids, records);
}

}  // namespace
}  // namespace tine::bench

int main(int argc, char** argv) {
  tine::bench::compare_all(argc > 1 ? std::stoll(argv[1]) : 1'000'000);
}
