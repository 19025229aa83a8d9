#pragma once

#include <cstdlib>
#include <random>

#include "support.hpp"

namespace tine::test {

/// A record, and what a model needs to know of where it stands.
struct Input {
  std::string source;
  std::int32_t partition = 0;
  Event event;
  /// The latest time of the records before it in its partition.
  std::optional<Time> latest_before;

  /// Whether its partition's watermark had reached `time`.
  bool had_reached(Time time, Duration lag) const {
    return latest_before && *latest_before - lag >= time;
  }
};

/// One seed's run of a job, under random cuts, thread counts, failed batches, restarts, eviction,
/// checkpoints, budgets of firing and sizes at which rows are split.
class Trial {
 public:
  /// Whether the engine may read one `commit` in several batches, and hold partitions back. With
  /// `single`, all that it makes due fires in its one batch too.
  enum class Cuts { single, known, unknown };

  explicit Trial(unsigned seed) : random_(seed), partitions(static_cast<int>(between(1, 4))) {}

  Int between(Int least, Int most) {
    return least + static_cast<Int>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }
  Duration span(Int least, Int most) { return Duration(between(least, most)); }
  bool one_in(Int chances) { return between(1, chances) == 1; }

  /// Disordered events with distinct numbers, around the epoch. Partitions drift apart.
  std::vector<Input> disordered(const Texts& sources, Int size) {
    const Int keys = between(1, 12);
    const Int disorder = between(0, 80);
    std::map<std::pair<std::string, int>, std::pair<Int, std::optional<Time>>> cursors;
    std::vector<Input> inputs;
    for (Int n = 0; n < size; ++n) {
      const std::string& source = sources.at(between(0, std::ssize(sources) - 1));
      const auto partition = static_cast<std::int32_t>(between(0, partitions - 1));
      auto& [clock, latest] = cursors[{source, partition}];
      clock += one_in(40) ? between(0, 200) : between(0, 6);
      const Time time = ms(clock - 150 - between(0, one_in(10) ? 3 * disorder : disorder));
      inputs.push_back({source, partition, {std::string(between(0, keys), 'k'), n, time}, latest});
      latest = std::max(latest.value_or(time), time);
    }
    return inputs;
  }

  /// The least of the partitions' watermarks, or Time::min() while one has had no record.
  Time watermark(std::span<const Input> inputs, Duration lag, int sources = 1) const {
    std::map<std::pair<std::string, int>, Time> latest;
    for (const Input& input : inputs) {
      Time& time = latest.try_emplace({input.source, input.partition}, Time::min()).first->second;
      time = std::max(time, input.event.at);
    }
    if (std::ssize(latest) < partitions * sources) return Time::min();
    Time least = Time::max();
    for (const auto& [partition, time] : latest) least = std::min(least, time - lag);
    return least;
  }

  TestDriver start(const Build& build, const Texts& sources, Cuts cuts) {
    TestOptions options{.threads = threads(), .clock = kClockStart};
    for (const std::string& source : sources) options.partitions[source] = partitions;
    return adjusted_driver(build, options, [this, cuts](detail::EngineOptions& engine) {
      if (!one_in(3)) engine.cache_bytes = static_cast<std::size_t>(between(1, 4000));
      if (!one_in(3)) engine.checkpoint_bytes = static_cast<std::size_t>(between(1, 4000));
      if (cuts != Cuts::single && one_in(2))
        engine.firing_rows = static_cast<std::size_t>(between(1, 9));
      engine.whole_batches = cuts != Cuts::unknown || !one_in(3);
      if (one_in(2)) engine.row_bytes = static_cast<std::size_t>(between(1, 200));
    });
  }

  void commit(TestDriver& driver) {
    if (one_in(8)) driver.restart(threads());
    if (one_in(6)) driver.fail_next_batch();
    driver.commit();
  }

  void close_windows(TestDriver& driver) {
    if (one_in(3)) driver.fail_next_batch();
    driver.close_windows();
  }

  /// Pushes the inputs in random batches, and calls `committed` with the bounds of each.
  void feed(TestDriver& driver, const std::vector<Input>& inputs,
            const std::function<void(std::size_t from, std::size_t to)>& committed = {}) {
    const Int mean_batch = between(8, 60);
    for (std::size_t from = 0, to = 0; to < inputs.size();) {
      const Input& input = inputs[to++];
      driver.push(input.source, input.event, input.partition);
      if (to < inputs.size() && !one_in(mean_batch)) continue;
      commit(driver);
      if (committed) committed(from, to);
      from = to;
    }
  }

  static constexpr Time kClockStart = ms(1'000'000);

 private:
  std::size_t threads() { return static_cast<std::size_t>(between(1, 4)); }

  std::mt19937_64 random_;

 public:
  /// Of each source.
  const int partitions;
};

/// Tries `seeds` seeds, and stops at the first that fails. TINE_SEED names the first to try, and
/// TINE_SEEDS how many.
inline void for_each_seed(unsigned seeds, const std::function<void(Trial&)>& attempt) {
  const auto setting = [](const char* name, unsigned otherwise) {
    const char* const text = std::getenv(name);
    return text == nullptr ? otherwise : static_cast<unsigned>(std::stoul(text));
  };
  const unsigned first = setting("TINE_SEED", 1);
  const unsigned end = first + setting("TINE_SEEDS", seeds);
  for (unsigned seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("TINE_SEED=" + std::to_string(seed));
    Trial trial(seed);
    EXPECT_EQ(error_of([&] { attempt(trial); }), "no error");
  }
}

/// Compares in any order, and shows only the lines that differ.
inline testing::AssertionResult same_lines(Texts actual, Texts expected) {
  std::ranges::sort(actual);
  std::ranges::sort(expected);
  if (actual == expected) return testing::AssertionSuccess();
  Texts extra;
  Texts missing;
  std::ranges::set_difference(actual, expected, std::back_inserter(extra));
  std::ranges::set_difference(expected, actual, std::back_inserter(missing));
  return testing::AssertionFailure() << "\n  extra: " << testing::PrintToString(extra)
                                     << "\nmissing: " << testing::PrintToString(missing);
}

}  // namespace tine::test
