#include <deque>

#include "trial.hpp"

namespace tine::test {
namespace {

// What a processor does, written once for the engine's object and scope and for the model's.

std::string report(const auto& self, const std::string& cause) {
  return cause + " " +
         json_of(std::tuple(self.seen, self.recent.values(), self.tally.entries(),
                            self.tally.entries(-1, 1), self.tally.size()));
}

void handle_record(auto& self, const Event& event, auto& scope, std::optional<Int> least_delay) {
  const Int n = event.n;
  ++self.seen;
  self.recent.push_back(n);
  if (self.recent.size() > 3) self.recent.pop_front();
  if (n % 7 == 0) self.recent.pop_back();
  self.tally.put(n % 5 - 2, self.tally.get(n % 5 - 2).value_or(0) + 1);
  if (n % 3 == 0) self.tally.erase(n % 4 - 2);
  if (n % 4 != 0) scope.set_timer(n % 2 == 0 ? "even" : "odd", scope.time() + 1ms * (1 + n % 37));
  if (n % 11 == 0) scope.cancel_timer("odd");
  if (n % 6 == 0 && least_delay)
    scope.set_clock_timer("clock", scope.now() + 1s * (*least_delay + n % 5));
  if (n % 9 == 0) scope.emit_side(n);
  if (n % 23 == 0) scope.forget();
  scope.emit({scope.key(), report(self, "record " + std::to_string(n))});
}

void handle_timer(auto& self, const Timer& timer, auto& scope) {
  scope.emit({scope.key(), report(self, timer.name + " " + json_of(scope.time()))});
  if (timer.name == "even") scope.set_timer("again", timer.at + 9ms);
  if (timer.name == "again") self.tally.clear();
  if (timer.by_clock) self.recent.clear();
}

using Line = std::pair<std::string, std::string>;

struct Busy {
  using Key = std::string;
  using Output = Line;
  using SideOutputs = std::tuple<Int>;

  Int seen = 0;
  List<Int> recent;
  Map<Int, Int> tally;
  /// Of its clock timers, if it sets any.
  Setting<std::optional<Int>> least_delay;

  void on_record(const Event& event, Scope<Busy>& scope) {
    handle_record(*this, event, scope, least_delay.value);
  }
  void on_timer(const Timer& timer, Scope<Busy>& scope) { handle_timer(*this, timer, scope); }
};
BOOST_DESCRIBE_STRUCT(Busy, (), (seen, recent, tally, least_delay))

struct ModelList : std::deque<Int> {
  Ints values() const { return {begin(), end()}; }
};

struct ModelMap : std::map<Int, Int> {
  void put(Int key, Int value) { (*this)[key] = value; }
  std::optional<Int> get(Int key) const {
    return contains(key) ? std::optional(at(key)) : std::nullopt;
  }
  std::vector<Entry<Int, Int>> entries(Int from = -100, Int to = 100) const {
    std::vector<Entry<Int, Int>> found;
    for (const auto& [key, value] : *this) {
      if (key >= from && key < to) found.push_back({key, value});
    }
    return found;
  }
};

/// One key in plain memory. It is its own scope.
class ModelKey {
 public:
  Texts lines;
  Ints side;

  void record(const Event& event, Time now, std::optional<Duration> expire_after,
              std::optional<Int> least_delay) {
    time_ = event.at;
    now_ = now;
    if (expire_after) {
      Time& expiry = state_.timers.try_emplace(kExpiry, Time::min()).first->second;
      expiry = std::max(expiry, event.at + *expire_after);
    }
    handle_record(state_, event, *this, least_delay);
    if (std::exchange(forgets_, false)) state_ = {};
  }

  void fire(bool by_clock, Time through) {
    auto& timers = by_clock ? state_.clock_timers : state_.timers;
    while (true) {
      const auto next = std::ranges::min_element(timers, {}, &Timers::value_type::second);
      if (next == timers.end() || next->second > through) return;
      const Timer timer{next->first, next->second, by_clock};
      timers.erase(next);
      time_ = timer.at;
      if (timer.name == kExpiry) {
        state_ = {};
      } else {
        handle_timer(state_, timer, *this);
      }
    }
  }

  static std::string key() { return {}; }
  Time time() const { return time_; }
  Time now() const { return now_; }
  void emit(const Line& line) { lines.push_back(line.second); }
  void emit_side(Int n) { side.push_back(n); }
  void set_timer(const std::string& name, Time at) { state_.timers[name] = at; }
  void set_clock_timer(const std::string& name, Time at) { state_.clock_timers[name] = at; }
  void cancel_timer(const std::string& name) { state_.timers.erase(name); }
  void forget() { forgets_ = true; }

 private:
  using Timers = std::map<std::string, Time>;
  /// Timers that are due together run in order of name, and the expiry after them.
  static constexpr const char* kExpiry = "~";

  struct State {
    Int seen = 0;
    ModelList recent;
    ModelMap tally;
    Timers timers;
    Timers clock_timers;
  } state_;
  Time time_;
  Time now_;
  bool forgets_ = false;
};

using Model = std::map<std::string, ModelKey>;

ProcessOptions random_options(Trial& trial, bool event_time_order) {
  ProcessOptions options{event_time_order, trial.one_in(2) ? 0ms : trial.span(1, 40)};
  if (!trial.one_in(3)) options.expire_after = trial.span(5, 60);
  return options;
}

Build busy_job(Duration lag, ProcessOptions options, std::optional<Int> least_delay = {}) {
  return [=](Topology& topology) {
    const auto results = timed_events(topology, {.lag = lag, .max_drift = 30ms})
                             .group_by(&Event::key)
                             .process<Busy>("busy", options, {.least_delay = {least_delay}});
    results.sink("out", json());
    results.side<Int>().sink("side", json());
    results.late().sink("late", json());
  };
}

void expect_outputs(const TestDriver& driver, const Model& model) {
  std::map<std::string, Texts> lines;
  for (const auto& [key, line] : driver.sink<Line>("out")) lines[key].push_back(line);
  Ints side;
  for (const auto& [key, expected] : model) {
    EXPECT_EQ(lines[key], expected.lines) << "key \"" << key << '"';
    side.insert(side.end(), expected.side.begin(), expected.side.end());
  }
  EXPECT_EQ(lines.size(), model.size());
  EXPECT_EQ(sorted(driver.sink<Int>("side")), sorted(side));
}

TEST(ProcessorProperty, EventTimeOrderMatchesTheModelWhateverTheCuts) {
  for_each_seed(15, [](Trial& trial) {
    const Duration lag = trial.span(0, 40);
    const ProcessOptions options = random_options(trial, true);
    std::vector<Input> inputs = trial.disordered({"in"}, 300);
    TestDriver driver = trial.start(busy_job(lag, options), {"in"}, Trial::Cuts::unknown);
    trial.feed(driver, inputs);
    driver.advance_watermark("in", ms(100'000));

    std::ranges::sort(inputs, {}, [](const Input& input) {
      return std::tuple(input.event.at, input.partition, input.event.n);
    });
    Model model;
    Texts late;
    for (const Input& input : inputs) {
      if (input.had_reached(input.event.at + options.grace + 1ms, lag)) {
        late.push_back(json_of(input.event));
        continue;
      }
      model[input.event.key].fire(false, input.event.at);
      model[input.event.key].record(input.event, {}, options.expire_after, {});
    }
    for (auto& [key, one] : model) one.fire(false, Time::max());
    expect_outputs(driver, model);
    EXPECT_TRUE(same_lines(driver.sink("late"), late));
  });
}

TEST(ProcessorProperty, ArrivalOrderMatchesTheModelThatKnowsTheCuts) {
  for_each_seed(15, [](Trial& trial) {
    const Duration lag = trial.span(0, 40);
    const ProcessOptions options = random_options(trial, false);
    const std::vector<Input> inputs = trial.disordered({"in"}, 300);
    // A clock timer that is due at once may fire amid event-time timers that take several batches.
    const Int least_delay = trial.between(0, 1);
    TestDriver driver = trial.start(busy_job(lag, options, least_delay), {"in"},
                                    least_delay == 0 ? Trial::Cuts::single : Trial::Cuts::known);

    Model model;
    Time now = Trial::kClockStart;
    trial.feed(driver, inputs, [&](std::size_t from, std::size_t to) {
      std::vector<Input> batch(&inputs[from], inputs.data() + to);
      std::ranges::stable_sort(batch, {}, &Input::partition);
      for (const Input& input : batch) {
        model[input.event.key].record(input.event, now, options.expire_after, least_delay);
      }
      const Duration step = 1s * trial.between(0, 2);
      driver.advance_clock(step);
      now += step;
      for (auto& [key, one] : model) {
        one.fire(false, trial.watermark({inputs.data(), to}, lag + options.grace));
        one.fire(true, now);
      }
    });
    expect_outputs(driver, model);
    EXPECT_THAT(driver.sink("late"), IsEmpty());
  });
}

/// Gives each key's running count, and ticks every 10 ms after a record numbered 1.
struct Ticker {
  using Key = std::string;
  using Output = Int;

  Int seen = 0;

  void on_record(const Event& event, Scope<Ticker>& scope) {
    scope.emit(++seen);
    if (event.n == 1) scope.set_timer("tick", scope.time() + 10ms);
    if (event.n < 0) throw std::runtime_error("negative");
  }
  static void on_timer(const Timer& timer, Scope<Ticker>& scope) {
    scope.emit(-timer.at.time_since_epoch().count());
    scope.set_timer("tick", timer.at + 10ms);
  }
};
BOOST_DESCRIBE_STRUCT(Ticker, (), (seen))

Build ticker_job(bool timed, ProcessOptions options = {}) {
  return [=](Topology& topology) {
    (timed ? timed_events(topology) : events(topology))
        .group_by(&Event::key)
        .process<Ticker>("ticker", options)
        .sink("out", json());
  };
}

TEST(Processors, WithoutEventTimeKeysExpireByTheClock) {
  TestDriver driver(ticker_job(false, {.expire_after = 10s}));
  for (const Duration wait : {9'999ms, 10'000ms, 0ms}) {
    push_numbers(driver, {0});
    driver.advance_clock(wait);
  }
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1, 2, 1));
}

TEST(Processors, ATimerThatSetsItselfAgainDoesNotKeepTheInputFromEnding) {
  TestDriver driver(ticker_job(true));
  push_times(driver, {1, 35});
  driver.close_windows();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1, 2, -11, -21, -31, -41));
}

TEST(Processors, AnEventTimeTimerNeedsEventTime) {
  TestDriver driver(ticker_job(false));
  push_numbers(driver, {1});
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("set_timer needs a stream with event"));
}

TEST(Processors, ARecordThatThrowsLeavesNeitherStateNorOutput) {
  for (const bool in_order : {false, true}) {
    TestDriver driver(ticker_job(true, {.event_time_order = in_order}), {.dead_letters = true});
    for (const Int n : {2, -3, 4}) driver.push("in", Event{"k", n, ms(std::abs(n))});
    driver.close_windows();
    EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1, 2));
    EXPECT_THAT(driver.dead_letters(), ElementsAre(HasSubstr("negative")));
  }
}

TEST(Processors, AHeldRecordThatThrowsInALaterBatchIsStillADeadLetter) {
  TestDriver driver(ticker_job(true, {.event_time_order = true}), {.dead_letters = true});
  driver.push("in", Event{"k", -1, ms(5)});
  driver.commit();
  driver.restart();
  push_times(driver, {6, 7});
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1));
  EXPECT_THAT(driver.dead_letters(), ElementsAre(HasSubstr("negative")));
}

TEST(Processors, AHeldRecordThatStopsTheJobCanBeSkipped) {
  std::vector<detail::RecordAddress> skip;
  TestDriver driver = adjusted_driver(ticker_job(true, {.event_time_order = true}), {},
                                      [&](detail::EngineOptions& engine) { engine.skip = skip; });
  driver.push("in", Event{"k", -1, ms(5)});
  driver.commit();
  push_times(driver, {6, 7});
  EXPECT_THAT(error_of([&] { driver.commit(); }),
              testing::AllOf(HasSubstr("negative"), HasSubstr("offset 0")));
  skip = {detail::parse_record_address("in:0@0")};
  driver.restart();
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1));
  EXPECT_EQ(driver.counter("rejected"), 1U);
}

TEST(Processors, TheEndOfInputExpiresNoKeyBeforeItsTime) {
  TestDriver driver(ticker_job(true, {.grace = 1h, .expire_after = 10ms}));
  driver.push("in", Event{"old", 0, ms(0)});
  driver.push("in", Event{"new", 0, ms(50)});
  driver.close_windows();
  driver.push("in", Event{"old", 0, ms(55)});
  driver.push("in", Event{"new", 0, ms(55)});
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1, 1, 1, 2));
}

struct Place {
  Int floor = 0;
  std::string room;
};
BOOST_DESCRIBE_STRUCT(Place, (), (floor, room))

/// Has no state but its timers. It gives a record's number, and 0 when a timer rings.
struct Alarm {
  using Key = Place;
  using Output = Event;

  static void on_record(const Event& event, Scope<Alarm>& scope) {
    scope.emit(event);
    scope.set_clock_timer("ring", scope.now() + Duration(event.n));
  }
  static void on_timer(const Timer& /*timer*/, Scope<Alarm>& scope) {
    scope.emit({scope.key().room});
  }
};
BOOST_DESCRIBE_STRUCT(Alarm, (), ())

TEST(Processors, WhatATimerGaveBeforeABatchsRecordsStaysBeforeThem) {
  Time clock = ms(0);
  TestDriver driver = adjusted_driver(
      [](Topology& topology) {
        events(topology)
            .group_by([](const Event& event) {
              return Place{1, event.key};
            })
            .process<Alarm>("alarm")
            .group_by(&Event::key)
            .persistent_aggregate("trails", Trail());
      },
      {.threads = 2}, [&](detail::EngineOptions& engine) { engine.clock = [&] { return clock; }; });
  push_numbers(driver, {5});
  driver.commit();
  clock += 5ms;
  push_numbers(driver, {7, -1});
  driver.commit();
  EXPECT_THAT((driver.table<std::string, Ints>("trails").at("k")), ElementsAre(5, 0, 7, -1, 0));
}

}  // namespace
}  // namespace tine::test
