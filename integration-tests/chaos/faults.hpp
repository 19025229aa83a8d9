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
    /// Of each time that it was the only fault.
    std::vector<Site::Pauses> pauses;
  };

  int between(int least, int most);
  Clock::duration milliseconds(int least, int most);
  Kind& inflict_one();
  /// The coordinator or a worker.
  Machine& victim();
  Machine& worker();

  void kill(Machine& machine);
  void hand_over();
  void upgrade();
  void finish_upgrade();
  void cut_store(Proxy::Mode mode);
  void pause();
  void wipe();
  void cut(void (Machine::*set_link)(Proxy::Mode), Proxy::Mode mode);
  void add_server_kinds(const std::string& name, const test::ServerGroup& servers);
  /// Sends the signal to the one whose turn it is. SIGTERM stops it in good order.
  void hit_server(const test::ServerGroup& servers, int signal, int turn);
  void restart_all_brokers();
  bool is_upgrading() const;
  bool may_rescale() const { return !rescale_ && !is_upgrading(); }
  void rescale(int least, int most);
  void ask_for_rescale();
  void finish_rescale();

  Site& site_;
  std::mt19937_64 random_;
  std::vector<Kind> kinds_;
  /// From each election that a frozen or killed broker caused, until commits and output went on.
  std::vector<Clock::duration> after_elections_;

  // Of the strike that is under way.
  Roles roles_;
  std::vector<std::function<void()>> mends_;
  /// How long it must last yet.
  Clock::duration length_{};
  bool outage_ = false;
  /// The strike has had a fault already.
  bool is_second_ = false;
  /// It takes no second.
  bool is_exclusive_ = false;
  std::optional<test::Process> rescale_;
  int wanted_workers_ = 0;
  int version_ = 0;
};

}  // namespace tine::chaos
