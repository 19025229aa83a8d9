#pragma once

#include "tine/detail/leader.hpp"
#include "tine/detail/member.hpp"
#include "tine/detail/worker_logic.hpp"

namespace tine::detail {

/// All that a process decides in its life as one member: when it leads, which slot it works, and
/// where each message goes. A subclass is its network, ledger and disk, real or simulated. One
/// thread drives it.
class SessionLogic {
 public:
  SessionLogic(MemberId id, BuildId build) : id_(id), build_(build), member_(id) {}
  virtual ~SessionLogic() = default;

  MemberId id() const { return id_; }
  Member& member() { return member_; }
  const ClusterRecord& record() const { return member_.record(); }
  bool is_in_force() const { return record().serial != 0 && record().builds.current == build_; }
  void tell_leader(ToLeader message);

 protected:
  /// Those of all builds, the oldest first. Returns false if it is not among them, and so must join
  /// anew.
  bool on_members(std::vector<Candidate> members);
  void on_message(MemberId from, ToLeader message, Leader::Instant now);
  void on_message(ToMember message);
  /// Says again what may have been lost.
  void remind();
  /// Acts on all that has happened.
  void advance();
  /// Set once the run is over for this member.
  const std::optional<Member::End>& ending() const { return end_; }

 private:
  virtual void send(const Seat& to, ToLeader message) = 0;

  /// Null unless it works a slot.
  virtual WorkerLogic* worker() = 0;
  virtual void take(WorkerId slot) = 0;
  virtual void leave() = 0;
  /// The worker is about to be reset, and its peers may be others.
  virtual void reseat() {}
  /// At the record's txid.
  virtual void snapshot_now() = 0;
  virtual void trim(TxId through) = 0;

  /// Null until `lead`.
  virtual Leader* leader() = 0;
  virtual void lead() = 0;
  /// Obeys the leader's commands, and returns whether it had any.
  virtual bool advance_leader() = 0;

  bool advance_member();
  void report_delivery();
  void obey(Member::Take command) { take(command.slot); }
  void obey(Member::Leave /*command*/) { leave(); }
  void obey(Member::Tell& command);
  void obey(Member::Checkpoint /*command*/) { snapshot_now(); }
  void obey(Member::Trim command) { trim(command.through); }
  void obey(Member::Send& command) { tell_leader(std::move(command.message)); }
  void obey(Member::End& command) { end_ = std::move(command); }

  const MemberId id_;
  const BuildId build_;
  Member member_;
  /// The epoch whose output it has just said is delivered.
  std::optional<Epoch> reported_;
  std::optional<Member::End> end_;
};

}  // namespace tine::detail
