#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <mutex>
#include <numeric>

#include "scratch.hpp"
#include "tine/detail/engine_options.hpp"
#include "tine/storm.hpp"
#include "tine/test_driver.hpp"

namespace tine::storm {

using namespace std::chrono_literals;
using test::error_of;
using test::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

using Numbers = std::vector<std::int64_t>;

inline void PrintTo(const Value& value, std::ostream* out) { *out << value.json(); }

inline Numbers below(std::int64_t end) {
  Numbers all(static_cast<std::size_t>(end));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// What components note, from any thread, for a test to read.
template <class T>
class Notes {
 public:
  void add(T note) {
    const std::lock_guard lock(mutex_);
    notes_.push_back(std::move(note));
  }
  std::vector<T> all() const {
    const std::lock_guard lock(mutex_);
    return notes_;
  }
  /// Notes it, and returns whether it is new.
  bool first(const T& note) {
    const std::lock_guard lock(mutex_);
    notes_.push_back(note);
    return std::ranges::count(notes_, note) == 1;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> notes_;
};

struct Heard {
  Notes<std::int64_t> acks;
  Notes<std::int64_t> fails;
  std::atomic<std::size_t> most_pending = 0;
  std::function<void(std::int64_t)> on_ack = [](std::int64_t) {};
};

/// Emits its task's share of the numbers below `end`, each as its own message id, and again if it
/// fails.
class Counting final : public Spout {
 public:
  Counting(std::int64_t end, Heard* heard) : end_(end), heard_(*heard) {}

  void open(Task& task, SpoutCollector& /*out*/) override {
    const std::int64_t tasks = std::ssize(task.tasks_of(task.component()));
    for (auto n = static_cast<std::int64_t>(task.index()); n < end_; n += tasks) due_.push_back(n);
  }
  void next_tuple(SpoutCollector& out) override {
    if (due_.empty()) return;
    out.emit({due_.front()}, due_.front());
    due_.pop_front();
    heard_.most_pending = std::max(heard_.most_pending.load(), ++pending_);
  }
  void ack(const Value& id) override {
    --pending_;
    heard_.on_ack(id.as_int());
    heard_.acks.add(id.as_int());
  }
  void fail(const Value& id) override {
    --pending_;
    heard_.fails.add(id.as_int());
    due_.push_back(id.as_int());
  }

 private:
  std::int64_t end_;
  Heard& heard_;
  std::deque<std::int64_t> due_;
  std::size_t pending_ = 0;
};

/// A bolt that is one function.
class Does final : public Bolt {
 public:
  using Action = std::function<void(const Tuple&, Collector&)>;
  explicit Does(Action action) : action_(std::move(action)) {}
  void execute(const Tuple& input, Collector& out) override { action_(input, out); }

 private:
  Action action_;
};

inline void pass_on(const Tuple& input, Collector& out) {
  out.emit(input, input.values());
  out.ack(input);
}

/// Sends a stream's tuples to the sink of that name, as JSON objects.
inline void sink(const TopologyBuilder& builder, const StreamId& from, const std::string& name) {
  builder.stream(from).map(&Tuple::json).sink(name, tine::text());
}

/// The field "n" of what such a sink was given.
inline Numbers numbers_in(const TestDriver& driver, const std::string& name) {
  Numbers all;
  for (const std::string& row : driver.sink(name)) {
    all.push_back(Value::parse(row).as_map().at("n").as_int());
  }
  return all;
}

/// It sizes its batches as a real job does.
inline TestDriver sizing_driver(const std::function<void(Topology&)>& build) {
  return detail::Access::make<TestDriver>(
      build, TestOptions{.threads = 2},
      [](detail::EngineOptions& options) { options.whole_batches = false; });
}

/// What the job logs while `action` runs.
inline std::string log_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  const std::string error = error_of(action);
  std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(error, "no error") << log;
  return log;
}

/// Why the topology that `describe` gives is refused.
inline std::string refusal(Options options, const std::function<void(TopologyBuilder&)>& describe) {
  return error_of([&] {
    detail::build_plan("test",
                       [&](Topology& topology) {
                         TopologyBuilder builder(options);
                         describe(builder);
                         builder.build(topology);
                       },
                       {});
  });
}

}  // namespace tine::storm
