#include "faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "tine/error.hpp"

namespace tine::chaos {
namespace {

using Mode = Proxy::Mode;

double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Faults::Faults(Site& site, std::uint64_t seed) : site_(site), random_(seed) {
  const auto workers = [this] { return static_cast<int>(roles_.slots.size()); };
  const auto can_grow = [=, this] { return !rescale_ && workers() < Site::kMachines; };
  const auto can_shrink = [=, this] { return !rescale_ && workers() > 1; };
  const auto grow = [=, this] { rescale(workers() + 1, Site::kMachines); };
  const auto shrink = [=, this] { rescale(1, workers() - 1); };
  const auto no_outage = [this] { return !outage_; };
  kinds_ = {
      {"kill a worker", [this] { kill(worker()); }},
      {"kill the coordinator", [this] { kill(*roles_.coordinator); }},
      {"kill all",
       [this] {
         for (Machine& machine : site_.machines) kill(machine);
       }},
      {"pause", [this] { pause(); }},
      {"wipe disks", [this] { wipe(); }},
      {"restart Kafka",
       [this] { stop_server([this] { site_.kafka.stop(); }, [this] { site_.kafka.start(); }); },
       no_outage},
      {"restart ZooKeeper",
       [this] {
         stop_server([this] { site_.zookeeper.stop(); }, [this] { site_.zookeeper.start(); });
       },
       no_outage},
      {"black-hole a ZooKeeper link", [this] { cut(&Machine::zookeeper_link, Mode::black_hole); }},
      {"reset a ZooKeeper link", [this] { cut(&Machine::zookeeper_link, Mode::reset); }},
      {"black-hole a peer port", [this] { cut(&Machine::peer_link, Mode::black_hole); }},
      {"reset a peer port", [this] { cut(&Machine::peer_link, Mode::reset); }},
      {"rescale up", grow, can_grow},
      {"rescale down", shrink, can_shrink},
      {"kill in a rescale",
       [=, this] {
         can_grow() && (!can_shrink() || between(0, 1) == 0) ? grow() : shrink();
         site_.watch(milliseconds(20, 300));
         kill(victim());
       },
       [this] { return !rescale_; }},
  };
}

int Faults::between(int least, int most) {
  return std::uniform_int_distribution(least, most)(random_);
}

Clock::duration Faults::milliseconds(int least, int most) {
  return std::chrono::milliseconds(between(least, most));
}

Machine& Faults::worker() {
  const int slots = static_cast<int>(roles_.slots.size());
  const int slot = between(0, 1000) % slots;
  return *roles_.slots[roles_.slots[slot] == roles_.coordinator ? (slot + 1) % slots : slot];
}

Machine& Faults::victim() { return between(0, 1) == 0 ? *roles_.coordinator : worker(); }

Faults::Kind& Faults::inflict_one() {
  std::vector<Kind*> choices;
  for (Kind& kind : kinds_) {
    if (kind.possible()) choices.push_back(&kind);
  }
  std::ranges::shuffle(choices, random_);
  Kind& kind = **std::ranges::min_element(choices, {}, &Kind::count);
  ++kind.count;
  Site::say(kind.name);
  kind.inflict();
  return kind;
}

void Faults::strike() {
  roles_ = site_.roles();
  site_.watch(milliseconds(0, 1500));
  std::vector<Kind*> inflicted{&inflict_one()};
  if (between(0, 1) == 0) {
    // Often, this hits the recovery from the first.
    const Clock::duration gap = std::min(length_, milliseconds(0, 3000));
    site_.watch(gap);
    length_ -= gap;
    inflicted.push_back(&inflict_one());
  }
  site_.watch(std::exchange(length_, {}));

  std::ranges::shuffle(mends_, random_);
  for (const auto& mend : std::exchange(mends_, {})) mend();
  const auto mended = Clock::now();
  Site::say("  mended");
  if (rescale_) finish_rescale();
  site_.await_commits();
  const Clock::duration recovery = Clock::now() - mended;
  Site::say(fmt::format("  all show new commits after {:.1f} s", seconds(recovery)));
  for (Kind* kind : inflicted) kind->longest_recovery = std::max(kind->longest_recovery, recovery);
}

void Faults::kill(Machine& machine) {
  Site::say("  kill -9 on " + machine.name());
  machine.kill();
  // It comes back before its session has expired, or after.
  length_ = std::max(length_, milliseconds(0, 3000));
  mends_.emplace_back([this, &machine] {
    machine.start();
    if (outage_) machine.note_outage();
  });
}

void Faults::pause() {
  Machine& machine = victim();
  Site::say("  SIGSTOP on " + machine.name());
  machine.signal(SIGSTOP);
  length_ = std::max(length_, milliseconds(2500, 5000));
  mends_.emplace_back([&machine] { machine.signal(SIGCONT); });
}

void Faults::wipe() {
  const Machine* const only = between(0, 2) == 0 ? nullptr : &worker();
  for (Machine& machine : site_.machines) {
    if (only != nullptr && only != &machine) continue;
    kill(machine);
    machine.wipe();
  }
}

void Faults::cut(Proxy& (Machine::*link)(), Mode mode) {
  Machine& machine = victim();
  Site::say("  of " + machine.name());
  Proxy& proxy = (machine.*link)();
  proxy.set(mode);
  length_ = std::max(length_, milliseconds(500, 5000));
  mends_.emplace_back([&proxy] { proxy.set(Mode::open); });
}

void Faults::stop_server(std::function<void()> stop, std::function<void()> start) {
  outage_ = true;
  stop();
  length_ = std::max(length_, milliseconds(0, 4000));
  mends_.emplace_back([this, restart = std::move(start)] {
    restart();
    outage_ = false;
  });
}

void Faults::rescale(int least, int most) {
  wanted_workers_ = between(least, most);
  Site::say(fmt::format("  from {} workers to {}", roles_.slots.size(), wanted_workers_));
  ask_for_rescale();
  length_ = std::max(length_, milliseconds(0, 500));
}

void Faults::ask_for_rescale() {
  rescale_.emplace(test::Words{"tine", "rescale", "--timeout=30s", "--connect",
                               site_.machines[between(0, Site::kMachines - 1)].query_address(),
                               "--workers", std::to_string(wanted_workers_)});
}

/// As an operator would, it repeats a command that a fault has cut short.
void Faults::finish_rescale() {
  site_.await("the rescale", [&] {
    if (rescale_->running()) return false;
    const test::Outcome outcome = rescale_->wait();
    if (outcome.code == 0) return true;
    Site::say("  " + outcome.err.substr(0, outcome.err.find('\n')));
    site_.await_commits();
    ask_for_rescale();
    return false;
  });
  rescale_.reset();
  if (const auto workers = std::ssize(site_.roles().slots); workers != wanted_workers_) {
    throw Error(fmt::format("a rescale to {} workers left {}", wanted_workers_, workers));
  }
}

bool Faults::has_done_every_kind() const {
  return std::ranges::count(kinds_, 0, &Kind::count) == 0;
}

void Faults::print_counts() const {
  fmt::print("{:<28} {:>5} {:>17}\n", "fault", "times", "longest recovery");
  for (const Kind& kind : kinds_) {
    fmt::print("{:<28} {:>5} {:>15.1f} s\n", kind.name, kind.count, seconds(kind.longest_recovery));
  }
}

}  // namespace tine::chaos
