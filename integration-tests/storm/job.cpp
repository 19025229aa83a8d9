// Spouts and bolts for the tests that need real processes. --param job=NAME picks a topology.
#include <unistd.h>

#include <iostream>
#include <set>
#include <thread>

#include "tine/storm.hpp"
#include "tine/tine.hpp"

namespace {

using namespace tine::storm;

/// Each of two tasks emits every other number below 400, on three streams. Half have the key "hot".
class Numbers final : public Spout {
 public:
  void open(Task& task, SpoutCollector& out) override {
    next_ = static_cast<std::int64_t>(task.index());
    aimed_at_ = task.tasks_of("direct");
    out_ = &out;
  }

  void next_tuple(SpoutCollector& out) override {
    if (next_ >= 400) return;
    const std::int64_t n = std::exchange(next_, next_ + 2);
    const Values values{n, n % 4 < 2 ? "hot" : "k" + std::to_string(n % 40), getpid()};
    out.emit(values);
    out.emit(values, {}, {.stream = "aimed", .task = aimed_at_.at(n % 3)});
    out.emit({n}, n, {.stream = "tracked"});
  }

  void activate() override { std::cerr << "activation " + std::to_string(++activations_) + "\n"; }
  void deactivate() override { std::cerr << "the spout rests\n"; }
  void ack(const Value& n) override { out_->emit({"ack", n}, {}, {.stream = "heard"}); }
  void fail(const Value& n) override {
    out_->emit({"fail", n}, {}, {.stream = "heard"});
    out_->emit({n}, n, {.stream = "tracked"});
  }

 private:
  std::int64_t next_ = 0;
  int activations_ = 0;
  std::vector<TaskId> aimed_at_;
  SpoutCollector* out_ = nullptr;
};

/// Tells where each tuple arrived.
class Witness final : public Bolt {
 public:
  void prepare(Task& task, Collector& /*out*/) override { task_ = &task; }
  void execute(const Tuple& input, Collector& out) override {
    out.emit({task_->component(), input["n"], input["key"], task_->index(), gettid(),
              input["pid"] == Value(getpid())});
  }

 private:
  Task* task_ = nullptr;
};

/// Fails each seventh number once.
class Flaky final : public Bolt {
 public:
  void execute(const Tuple& input, Collector& out) override {
    const std::int64_t n = input["n"].as_int();
    n % 7 == 0 && failed_.insert(n).second ? out.fail(input) : out.ack(input);
  }

 private:
  std::set<std::int64_t> failed_;
};

void groupings(tine::Topology& topology) {
  TopologyBuilder builder;
  builder.set_spout<Numbers>("numbers")
      .tasks(2)
      .emits({"n", "key", "pid"})
      .emits("aimed", {"n", "key", "pid"})
      .emits("tracked", {"n"})
      .emits("heard", {"by", "n"});
  std::vector<std::string> names;
  const auto witness = [&](const std::string& name) {
    names.push_back(name);
    return builder.set_bolt<Witness>(name).tasks(4).emits(
        {"by", "n", "key", "task", "thread", "local"});
  };
  witness("shuffle").shuffle_grouping("numbers");
  witness("local").local_or_shuffle_grouping("numbers");
  witness("far").executors(1).local_or_shuffle_grouping("numbers");
  witness("fields").fields_grouping("numbers", {"key"});
  witness("partial").partial_key_grouping("numbers", {"key"});
  witness("all").all_grouping("numbers");
  witness("global").global_grouping("numbers");
  witness("direct").direct_grouping({"numbers", "aimed"});
  witness("custom").custom_grouping("numbers", [](const Tuple& tuple, std::size_t tasks) {
    const auto n = static_cast<std::size_t>(tuple["n"].as_int());
    return n % 5 == 0 ? std::vector<std::size_t>() : std::vector<std::size_t>{n % 2, tasks - 1};
  });
  builder.set_bolt<Flaky>("flaky").tasks(4).fields_grouping({"numbers", "tracked"}, {"n"});
  builder.build(topology);

  auto all = builder.stream({"numbers", "heard"});
  for (const std::string& name : names) all = all.merge(builder.stream(name));
  all.map(&Tuple::json).sink("out", tine::text());
}

constexpr std::int64_t kLargeTuples = 16'384;

/// Has 512 MiB to give at once.
class Flood final : public Spout {
 public:
  void next_tuple(SpoutCollector& out) override {
    if (next_ == kLargeTuples) return;
    out.emit({next_, std::string(32 << 10, 'x')}, next_);
    ++next_;
  }

 private:
  std::int64_t next_ = 0;
};

class Slow final : public Bolt {
 public:
  void execute(const Tuple& input, Collector& out) override {
    if (input["n"].as_int() != next_++) throw tine::Error("a tuple was dropped or repeated");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    out.ack(input);
    if (next_ == kLargeTuples) std::cerr << "the bolt has had every tuple" << std::endl;
  }

 private:
  std::int64_t next_ = 0;
};

void slow(tine::Topology& topology) {
  const bool tracked = topology.param<bool>("tracked");
  TopologyBuilder builder({.delivery = tracked ? Delivery::at_least_once : Delivery::at_most_once});
  builder.set_spout<Flood>("flood").emits({"n", "bulk"});
  builder.set_bolt<Slow>("slow").shuffle_grouping("flood");
  builder.build(topology);
}

class Count final : public Bolt {
 public:
  void prepare(Task& task, Collector& /*out*/) override {
    counts_ = task.state<std::string, std::int64_t>("counts");
  }
  void execute(const Tuple& input, Collector& out) override {
    const std::string& word = input["value"].as_string();
    counts_.put(word, counts_.get(word).value_or(0) + 1);
    out.ack(input);
  }

 private:
  State<std::string, std::int64_t> counts_;
};

void count(tine::Topology& topology) {
  if (topology.param<bool>("migrate", false)) topology.migrate("counts", "more-tasks");
  TopologyBuilder builder({.delivery = Delivery::exactly_once});
  builder.set_source("words");
  builder.set_bolt<Count>("count")
      .emits({std::getenv("STORM_JOB_FIELD") != nullptr ? "other" : "word"})
      .tasks(topology.param<std::size_t>("tasks", 5))
      .keeps<std::string, std::int64_t>("counts")
      .fields_grouping("words", {"value"});
  builder.build(topology);
}

void build(tine::Topology& topology) {
  const std::map<std::string, void (*)(tine::Topology&)> jobs{
      {"groupings", groupings}, {"slow", slow}, {"count", count}};
  jobs.at(topology.param<std::string>("job"))(topology);
}

}  // namespace

int main(int argc, char** argv) { return tine::run("storm-job", build, argc, argv); }
