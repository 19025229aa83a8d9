#pragma once

#include "cluster_status.hpp"
#include "leadership.hpp"
#include "mailer.hpp"
#include "peer_message.hpp"
#include "shuffle_exchange.hpp"
#include "slot_worker.hpp"
#include "tine/detail/cluster_view.hpp"

namespace tine::detail {

/// A process's life as one member. Everything is driven on the thread that calls `run`.
class Session final : private Peer {
 public:
  /// Connects the sources and joins. Throws as Membership does.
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
    return request == kReportRequest ? encoded_report(node_) : node_.views.read(request);
  }

  std::shared_ptr<Membership> join();
  void connect(std::size_t threads);
  void turn();
  void complete_disk();
  void tick();
  void list_members();
  void on_members(std::vector<Candidate> members);
  void on_peer_message(PeerMessage mail);
  void send(const std::vector<Seat>& to, PeerMessage mail);
  void send(ToLeader message);
  bool advance_member();

  void obey(Member::Take take);
  void obey(Member::Leave /*leave*/) { worker_.reset(); }
  void obey(Member::Tell& tell);
  void obey(Member::Checkpoint checkpoint);
  void obey(Member::Trim trim) { worker_->tidy(trim.through); }
  void obey(Member::Send& command) { send(std::move(command.message)); }
  void obey(Member::End& end) { end_ = std::move(end); }

  // Members that have threads come after all that those threads use.
  Node& node_;
  /// Queries may keep the registry, which posts here, for a little longer than this.
  const std::shared_ptr<TaskQueue> control_ = std::make_shared<TaskQueue>();
  const std::shared_ptr<std::atomic<bool>> members_changed_ =
      std::make_shared<std::atomic<bool>>(true);
  std::atomic<bool> work_wanted_ = true;
  BoundJob job_;
  const std::shared_ptr<Membership> membership_;
  const std::shared_ptr<ReadLinks> links_;
  Member member_;
  std::optional<Member::End> end_;
  std::optional<Failure> failure_;
  Clock::time_point next_tick_;
  Clock::time_point next_reminder_;
  bool listing_ = false;

  ShuffleExchange exchange_;
  Mailer mailer_;
  std::optional<SlotWorker> worker_;
  std::optional<Leadership> leadership_;
  TaskThread registry_{"tine-registry"};
};

}  // namespace tine::detail
