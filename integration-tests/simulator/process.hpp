#pragma once

#include "tine/detail/session_logic.hpp"
#include "worker.hpp"

namespace tine::simulator {

/// One session of one process: a simulated network and ledger under the real SessionLogic.
class Process final : public SessionLogic {
 public:
  Process(World& world, Machine& machine, const Candidate& self);

  /// Runs `arrive` now, or when its pause is over.
  void receive(std::function<void(Process&)> arrive);
  /// It reads the list of members after this long.
  void notify(Millis wait);
  void break_sink();
  /// Acts on all that has happened. That may end its worker.
  void turn();

  Worker* worker() override { return worker_ ? &*worker_ : nullptr; }
  Timers& timers() { return timers_; }

  std::atomic<bool> work_wanted = true;

 private:
  void tick();
  /// Does what a standby and the owner of a next slot do.
  void follow();
  bool update_copy(std::optional<Disk>& copy, const ClusterRecord& record, WorkerId slot);
  void on_mail(const ToMember& message);
  void exit();

  void send(const Seat& to, ToLeader message) override;
  void take(WorkerId slot) override;
  void leave() override { worker_.reset(); }
  void snapshot_now() override { worker_.value().checkpoint_at(record().entry.txid); }
  void trim(TxId through) override { worker_.value().trim(through); }
  Leader* leader() override { return leader_ ? &*leader_ : nullptr; }
  void lead() override;
  bool advance_leader() override;

  void obey(Leader::Send& send);
  void obey(Leader::Read read);
  void obey(Leader::Write& write);
  void obey(Leader::Warn& warn) { world_.trace("member {} warns: {}", id(), warn.text); }
  void fail_ledger_call(Millis wait);

  World& world_;
  Machine& machine_;
  Candidate self_;
  Timers timers_;
  std::optional<Leader> leader_;
  std::optional<Worker> worker_;
  std::uint32_t ticks_ = 0;
};

}  // namespace tine::simulator
