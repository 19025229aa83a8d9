#pragma once

#include "cluster_status.hpp"
#include "leadership.hpp"
#include "lookout.hpp"
#include "mailer.hpp"
#include "progress_link.hpp"
#include "shuffle_exchange.hpp"
#include "slot_worker.hpp"
#include "standby.hpp"
#include "tine/detail/cluster_view.hpp"
#include "tine/detail/session_logic.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {

/// What a process has before it is a member.
class Joining {
 protected:
  /// Connects the sources and joins. Throws as Membership does.
  explicit Joining(Node& node);
  void connect(std::size_t threads);

  Node& node_;
  /// Queries may keep the registry, which posts here, for a little longer than this.
  const std::shared_ptr<TaskQueue> control_ = std::make_shared<TaskQueue>();
  const std::shared_ptr<std::atomic<bool>> members_changed_ =
      std::make_shared<std::atomic<bool>>(true);
  std::atomic<bool> work_wanted_ = true;
  BoundJob job_;
  const std::shared_ptr<Membership> membership_;

 private:
  std::shared_ptr<Membership> join();
};

/// A process's life as one member. Everything is driven on the thread that calls `run`.
class Session final : private Joining, private SessionLogic, private Peer {
 public:
  explicit Session(Node& node);
  ~Session() override;

  /// Returns when the process is told to stop, or the job is done. Throws Retry if it must join
  /// anew, and any other exception if it has failed.
  void run();

 private:
  using Clock = std::chrono::steady_clock;

  void deliver(std::string message) override;
  std::optional<ShuffleChunk> pull(const ShufflePull& request) override {
    return exchange_.serve(request);
  }
  std::string read(const std::string& request) override {
    if (request == kIdentityRequest) return encoded(id());
    return request == kReportRequest ? encoded_report(node_) : node_.views.read(request);
  }

  void turn();
  Clock::time_point wake_at();
  void complete_disk();
  void tick();
  void list_members();
  void enrol_anew();
  void check_succession();
  /// Before the member acts on it.
  void check_catalog(const ClusterRecord& record);
  void follow_record();
  void stand_by();
  bool waits_its_turn() const;
  void prepare_next_slot();
  Standby::OnDamage damage_reporter();
  void on_peer_message(PeerMessage mail);
  void post(const std::vector<Seat>& to, PeerMessage mail);

  void send(const Seat& to, ToLeader message) override { post({to}, {id(), std::move(message)}); }
  WorkerLogic* worker() override { return worker_ ? &worker_->worker() : nullptr; }
  void take(WorkerId slot) override;
  void leave() override { worker_.reset(); }
  void reseat() override { exchange_.set_seats(record().seats, job_.placement.slot); }
  void snapshot_now() override { worker_->snapshot_now(); }
  void trim(TxId through) override { worker_->tidy(through); }
  Leader* leader() override { return leadership_ ? &leadership_->leader() : nullptr; }
  void lead() override;
  bool advance_leader() override { return leadership_->advance(); }

  // Members that have threads come after all that those threads use.
  const std::shared_ptr<ReadLinks> links_;
  std::optional<Failure> failure_;
  Clock::time_point next_tick_;
  Clock::time_point next_reminder_;
  Clock::time_point next_damage_report_;
  bool listing_ = false;
  bool enrolling_ = false;
  bool has_checked_catalog_ = false;
  /// What `next_owner_` was made for.
  std::optional<NextLayout> next_layout_;
  ProgressReceiver progress_;

  ShuffleExchange exchange_;
  Mailer mailer_;
  Lookout lookout_{*node_.cluster.network, *membership_};
  std::optional<Standby> standby_;
  std::optional<Standby> next_owner_;
  std::optional<SlotWorker> worker_;
  std::optional<Leadership> leadership_;
  TaskThread registry_{"tine-registry"};
  TaskThread sweeper_{"tine-trash"};
};

}  // namespace tine::detail
