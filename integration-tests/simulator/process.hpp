#pragma once

#include "tine/detail/leader.hpp"
#include "tine/detail/member.hpp"
#include "worker.hpp"

namespace tine::simulator {

/// One session of one process. It drives the real Member and, while it is the oldest, the real
/// Leader.
class Process {
 public:
  Process(World& world, Machine& machine, MemberId id);

  /// Runs `arrive` now, or when its pause is over.
  void receive(std::function<void(Process&)> arrive);
  /// It reads the list of members after this long.
  void notify(Millis wait);
  void on_snapshot(const Snapshot& snapshot);
  void break_sink();
  void tell_leader(ToLeader message);

  MemberId id() const { return id_; }
  const ClusterRecord& record() const { return member_.record(); }
  Worker* worker() { return worker_ ? &*worker_ : nullptr; }
  Timers& timers() { return timers_; }

 private:
  void tick();
  void on_message(const ToMember& message);
  void advance_member();
  void advance_leader();
  void exit();

  void obey(Leader::Send& send);
  void obey(Leader::Read read);
  void obey(Leader::Write& write);
  void obey(Leader::Warn& warn) { world_.trace("member {} warns: {}", id_, warn.text); }
  void fail_ledger_call(Millis wait);

  World& world_;
  Machine& machine_;
  const MemberId id_;
  Timers timers_;
  Member member_;
  std::optional<Leader> leader_;
  std::optional<Worker> worker_;
  std::uint32_t ticks_ = 0;
};

}  // namespace tine::simulator
