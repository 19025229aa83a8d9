#include "faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <regex>
#include <utility>

#include "tine/error.hpp"

namespace tine::chaos {
namespace {

using Mode = Proxy::Mode;

double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

Faults::Faults(Site& site, std::uint64_t seed) : site_(site), random_(seed) {
  const auto workers = [this] { return static_cast<int>(roles_.slots.size()); };
  const auto can_grow = [=, this] { return may_rescale() && workers() < Site::kMachines; };
  const auto can_shrink = [=, this] { return may_rescale() && workers() > 1; };
  const auto grow = [=, this] { rescale(workers() + 1, Site::kMachines); };
  const auto shrink = [=, this] { rescale(1, workers() - 1); };
  kinds_ = {
      {"kill a worker", [this] { kill(worker()); }},
      {"kill the coordinator", [this] { kill(*roles_.coordinator); }},
      {"kill all",
       [this] {
         for (Machine& machine : site_.machines) kill(machine);
       }},
      {"hand over by SIGTERM", [this] { hand_over(); }, [this] { return !is_second_; }},
      {"rolling upgrade", [this] { upgrade(); }, [this] { return !is_second_; }},
      {"black-hole S3", [this] { cut_store(Mode::black_hole); }, [this] { return !outage_; }},
      {"reset S3", [this] { cut_store(Mode::reset); }, [this] { return !outage_; }},
      {"pause", [this] { pause(); }},
      {"wipe disks", [this] { wipe(); }},
      {"black-hole a ZooKeeper link",
       [this] { cut(&Machine::set_zookeeper_links, Mode::black_hole); }},
      {"reset a ZooKeeper link", [this] { cut(&Machine::set_zookeeper_links, Mode::reset); }},
      {"black-hole a peer port", [this] { cut(&Machine::set_peer_link, Mode::black_hole); }},
      {"reset a peer port", [this] { cut(&Machine::set_peer_link, Mode::reset); }},
      {"rescale up", grow, can_grow},
      {"rescale down", shrink, can_shrink},
      {"kill in a rescale",
       [=, this] {
         can_grow() && (!can_shrink() || between(0, 1) == 0) ? grow() : shrink();
         site_.watch(milliseconds(20, 300));
         kill(victim());
       },
       [this] { return may_rescale(); }},
  };
  add_server_kinds("a broker", site.kafka);
  add_server_kinds("a ZooKeeper", site.zookeeper);
  if (site.kafka.size() > 1) {
    kinds_.push_back({"restart all brokers in turn", [this] { restart_all_brokers(); },
                      [this] { return !is_second_; }});
  }
}

void Faults::add_server_kinds(const std::string& name, const test::ServerGroup& servers) {
  for (const auto& [verb, signal] :
       {std::pair{"restart", SIGTERM}, {"kill", SIGKILL}, {"freeze", SIGSTOP}}) {
    if (servers.size() == 1 && signal != SIGTERM) continue;
    kinds_.push_back({fmt::format("{} {}", verb, name),
                      [this, &servers, number = signal, turn = 0]() mutable {
                        hit_server(servers, number, turn++);
                      },
                      [this] { return !outage_; }});
  }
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
  Kind& kind = **std::ranges::min_element(
      choices, {}, [](const Kind* one) { return std::pair(!one->pauses.empty(), one->count); });
  ++kind.count;
  Site::say(kind.name);
  kind.inflict();
  return kind;
}

void Faults::strike() {
  roles_ = site_.roles();
  site_.watch(milliseconds(0, 1500));
  site_.take_pauses();
  is_second_ = is_exclusive_ = false;
  Kind& first = inflict_one();
  // Each kind is timed alone first.
  is_second_ = !is_exclusive_ && has_done_every_kind() && between(0, 1) == 0;
  if (is_second_) {
    // Often, this hits the recovery from the first.
    const Clock::duration gap = std::min(length_, milliseconds(0, 3000));
    site_.watch(gap);
    length_ -= gap;
    inflict_one();
  }
  site_.watch(std::exchange(length_, {}));

  std::ranges::shuffle(mends_, random_);
  for (const auto& mend : std::exchange(mends_, {})) mend();
  Site::say("  mended");
  if (rescale_) finish_rescale();
  if (is_upgrading()) finish_upgrade();
  site_.await_replicas();
  site_.await_commits();
  const Site::Pauses pauses = site_.take_pauses();
  Site::say(fmt::format("  commits paused for {:.1f} s, and output for {:.1f} s",
                        seconds(pauses.commits), seconds(pauses.output)));
  if (!is_second_) first.pauses.push_back(pauses);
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

void Faults::hand_over() {
  Machine& machine = victim();
  Site::say("  of " + machine.name());
  machine.restart(version_);
}

bool Faults::is_upgrading() const {
  return std::ranges::any_of(site_.machines,
                             [&](const Machine& machine) { return machine.version() != version_; });
}

/// Enough for the switch come first, standbys before workers, and another fault may hit that.
void Faults::upgrade() {
  ++version_;
  std::size_t left = roles_.slots.size();
  for (const bool works : {false, true}) {
    for (Machine& machine : site_.machines) {
      if (left == 0 || (std::ranges::count(roles_.slots, &machine) > 0) != works) continue;
      machine.restart(version_);
      --left;
    }
  }
  length_ = std::max(length_, milliseconds(500, 3000));
}

void Faults::finish_upgrade() {
  for (Machine& machine : site_.machines) {
    if (machine.version() == version_) continue;
    machine.restart(version_);
    site_.await(machine.name() + " to be warm", [&] { return machine.is_warm(); });
  }
}

void Faults::cut_store(Mode mode) {
  outage_ = true;
  site_.store_link.set(mode);
  length_ = std::max(length_, milliseconds(1000, 6000));
  mends_.emplace_back([this] {
    site_.store_link.set(Mode::open);
    outage_ = false;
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

void Faults::cut(void (Machine::*set_link)(Mode), Mode mode) {
  Machine& machine = victim();
  Site::say("  of " + machine.name());
  (machine.*set_link)(mode);
  length_ = std::max(length_, milliseconds(500, 5000));
  mends_.emplace_back([&machine, set_link] { (machine.*set_link)(Mode::open); });
}

void Faults::hit_server(const test::ServerGroup& servers, int signal, int turn) {
  const int server = 1 + turn % servers.size();
  const bool is_kafka = &servers == &site_.kafka;
  Site::say(fmt::format("  number {}", server));
  outage_ = true;
  signal == SIGTERM ? servers.stop(server) : servers.signal(signal, server);
  length_ = std::max(length_, milliseconds(0, 4000));
  // The job must go on without it.
  if (servers.size() > 1 && !is_second_) {
    const auto hit = Clock::now();
    if (is_kafka) site_.await_election(server);
    const auto elected = Clock::now();
    site_.await_commits();
    if (is_kafka && signal != SIGTERM) {
      after_elections_.push_back(Clock::now() - elected);
      Site::say(fmt::format("  Kafka elected after {:.1f} s, and the job went on {:.1f} s later",
                            seconds(elected - hit), seconds(after_elections_.back())));
    }
  }
  mends_.emplace_back([=, this, &servers] {
    signal == SIGSTOP ? servers.signal(SIGCONT, server) : servers.start(server);
    outage_ = false;
  });
}

void Faults::restart_all_brokers() {
  is_exclusive_ = true;
  std::vector<std::size_t> logged;
  for (const Machine& machine : site_.machines) logged.push_back(machine.log().size());
  for (int broker = 1; broker <= site_.kafka.size(); ++broker) {
    site_.kafka.stop(broker);
    site_.await_commits();
    site_.kafka.start(broker);
    site_.await_replicas();
  }
  for (std::size_t at = 0; const Machine& machine : site_.machines) {
    for (const std::string& line : test::lines_of(machine.log().substr(logged[at++]))) {
      if (line.find(" info: ") != std::string::npos) continue;
      // On a busy machine, the job may truly have to wait or try again.
      Site::say(fmt::format("  {} said: {}", machine.name(), line));
      if (std::regex_search(line,
                            std::regex("error:|lost|loss|recreated|truncated|gone|refuse[sd] the")))
        throw Error(fmt::format("a rolling restart alarmed {}: {}", machine.name(), line));
    }
  }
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
  return std::ranges::none_of(kinds_, [](const Kind& kind) { return kind.pauses.empty(); });
}

void Faults::print_counts() const {
  fmt::print("{:<28} {:>5} {:>6}   longest pause alone: commits   output\n", "fault", "times",
             "alone");
  for (const Kind& kind : kinds_) {
    Site::Pauses longest;
    for (const Site::Pauses& one : kind.pauses)
      longest = {std::max(longest.commits, one.commits), std::max(longest.output, one.output)};
    fmt::print("{:<28} {:>5} {:>6} {:>28.1f} s {:>6.1f} s\n", kind.name, kind.count,
               kind.pauses.size(), seconds(longest.commits), seconds(longest.output));
  }
  if (after_elections_.empty()) return;
  fmt::print("After {} of Kafka's elections, commits and output went on within {:.1f} s.\n",
             after_elections_.size(), seconds(std::ranges::max(after_elections_)));
}

}  // namespace tine::chaos
