#pragma once

#include <random>

#include "site.hpp"

namespace tine::chaos {

/// Inflicts random faults on a site, the rarest kinds first.
class Faults {
 public:
  Faults(Site& site, std::uint64_t seed);

  /// Inflicts one fault, or two that overlap. Returns once they are over and commits have resumed.
  void strike();
  bool has_done_every_kind() const;
  void print_counts() const;

 private:
  struct Kind {
    std::string name;
    std::function<void()> inflict;
    std::function<bool()> possible = [] { return true; };
    int count = 0;
    /// From the end of the fault until every process shows a new record.
    Clock::duration longest_recovery{};
  };

  int between(int least, int most);
  Clock::duration milliseconds(int least, int most);
  Kind& inflict_one();
  /// The coordinator or a worker.
  Machine& victim();
  Machine& worker();

  void kill(Machine& machine);
  void pause();
  void wipe();
  void cut(Proxy& (Machine::*link)(), Proxy::Mode mode);
  void stop_server(std::function<void()> stop, std::function<void()> start);
  void rescale(int least, int most);
  void ask_for_rescale();
  void finish_rescale();

  Site& site_;
  std::mt19937_64 random_;
  std::vector<Kind> kinds_;

  // Of the strike that is under way.
  Roles roles_;
  std::vector<std::function<void()>> mends_;
  /// How long it must last yet.
  Clock::duration length_{};
  bool outage_ = false;
  std::optional<test::Process> rescale_;
  int wanted_workers_ = 0;
};

}  // namespace tine::chaos
