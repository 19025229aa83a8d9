#include "session.hpp"

#include <fmt/core.h>

#include "../check.hpp"
#include "../startup.hpp"
#include "slot_copy.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/once_flags.hpp"
#include "tine/detail/succession.hpp"

namespace tine::detail {
namespace {

constexpr Duration kReminderInterval{500};
/// Each has every worker read its last snapshot back, and the fault may be this process's own.
constexpr std::chrono::seconds kDamageReportInterval{30};

}  // namespace

Joining::Joining(Node& node) : node_(node), job_(node.plan, node.options), membership_(join()) {}

std::shared_ptr<Membership> Joining::join() {
  // A wrong address is found before the cluster counts on this process.
  connect(node_.options.threads);
  return std::make_shared<Membership>(node_, [control = control_, changed = members_changed_] {
    *changed = true;
    control->post([] {});
  });
}

void Joining::connect(std::size_t threads) try {
  job_.options.threads = threads;
  connect_sources(job_, [this] {
    job_.input.raise();
    if (!work_wanted_.exchange(true)) control_->post([] {});
  });
  for (std::size_t source = 0; source < job_.sources.size(); ++source) {
    ask_source(job_.plan->sources[source].name, [&] { job_.sources[source]->partitions(); });
  }
} catch (const Error& error) {
  // These addresses have worked, so this is an outage.
  if (node_.has_joined) throw Retry(error.what());
  throw;
}

Session::Session(Node& node)
    : Joining(node),
      SessionLogic(membership_->self().id, membership_->self().build),
      links_(
          std::make_shared<ReadLinks>(*node.cluster.network, node.views, membership_->catalog())),
      exchange_(*node.cluster.network, membership_->catalog().uuid),
      mailer_(*node.cluster.network, membership_->catalog().uuid) {
  job_.catalog = membership_->catalog();
  check_succession();
  node_.cluster.network->serve(membership_->catalog().uuid, *this);
  node_.set_membership(membership_);
  node_.has_joined = true;
  log_info(
      fmt::format("joined the cluster {} as {}", node_.cluster.path, membership_->self().address));
}

/// A build that would fail must not stop one that works.
void Session::check_succession() {
  const ClusterRecord record = membership_->read_ledger();
  if (!may_succeed(record, membership_->self())) return;
  const std::vector<Candidate> members = membership_->all_candidates();
  if (std::ranges::count(members, record.builds.current, &Candidate::build) == 0) return;
  const std::uint32_t workers = record.layout.workers();
  log_info(fmt::format(
      "the job runs with {}; it switches to this build once {} a copy of its state",
      membership_->differences_from(record.builds.current),
      workers == 1 ? "this process has" : fmt::format("{} such processes have", workers)));
  if (is_understaffed(record, members)) return;
  BoundJob trial(node_.plan, node_.options);
  trial.catalog = membership_->catalog();
  check_connections(trial, {trial.catalog, record.entry}, record.layout.workers(),
                    [&] { return membership_->read_head().entry.txid; });
}

Session::~Session() {
  // Closing a large store takes a while, and the others need not wait for that.
  if (node_.stopping && worker_) {
    registry_.post([membership = membership_] {
      try {
        membership->evict(membership->self().id);
      } catch (const std::exception&) {
        // The end of its session will tell them.
      }
    });
  }
  node_.set_membership(nullptr);
  node_.coordinates = false;
  node_.is_in_force = false;
  node_.cluster.network->stop();
  worker_.reset();
  node_.views.clear();
  node_.lag = 0;
}

void Session::run() {
  try {
    while (!node_.stopping && !ending()) turn();
  } catch (const Error&) {
    // One that has been replaced may find the log trimmed, or a snapshot gone.
    const ClusterRecord& record = this->record();
    const std::optional<WorkerId> slot = record.slot_of(membership_->self().id);
    if (!slot || SlotWorker::holds(*membership_, *slot, record.seats[*slot].since)) throw;
    throw Retry("it has lost its slot");
  }
  if (ending() && ending()->failure) {
    throw_failure(with_unspent_flag(*ending()->failure, record().entry.progress));
  }
  if (leadership_) leadership_->finish(node_.latest.get());
  if (ending() && worker_) complete_disk();
}

/// If another process took the last snapshot, only the log has this one's latest changes, and `tine
/// dump` would miss them.
void Session::complete_disk() {
  const TxId last = record().entry.txid;
  if (worker_->checkpointed() < last) worker_->worker().checkpoint_at(last);
  while (worker_->checkpointed() < last && !node_.stopping) {
    worker_->worker().advance();
    if (failure_) throw_failure(*failure_);
    control_->run(Clock::now() + kTick);
  }
}

void Session::turn() {
  if (membership_->expired()) throw Retry("its ZooKeeper session has expired");
  if (Clock::now() >= next_tick_) tick();
  list_members();
  if (worker_) worker_->tend_snapshots();
  advance();
  if (failure_) throw_failure(*failure_);
  if (!ending()) control_->run(wake_at());
}

Session::Clock::time_point Session::wake_at() {
  Clock::time_point at = next_tick_;
  if (worker_) at = std::min(at, worker_->worker().wake_at());
  if (const Coordinator* coordinator = leadership_ ? leader()->coordinator() : nullptr)
    at = std::min(at, coordinator->wake_at());
  return at;
}

void Session::tick() {
  next_tick_ = Clock::now() + kTick;
  work_wanted_ = true;
  enrol_anew();
  node_.views.prune();
  node_.lag = worker_ ? worker_->worker().lag() : 0;
  if (leadership_) leadership_->tick(node_.latest.get());
  if (Clock::now() < next_reminder_) return;
  next_reminder_ = Clock::now() + kReminderInterval;
  remind();
}

void Session::list_members() {
  if (listing_ || !members_changed_->exchange(false)) return;
  listing_ = true;
  registry_.post([this, waits = waits_its_turn()] {
    try {
      // Otherwise it would leave just as it got the job, and so lose it again.
      const bool is_stale = waits && !membership_->could_install_catalog();
      control_->post([this, is_stale, members = membership_->all_candidates()] {
        if (is_stale) throw Retry(kCatalogMovedOn);
        if (!on_members(members)) throw Retry("ZooKeeper no longer lists it");
        lookout_.watch(members);
      });
    } catch (const Retry&) {
      std::this_thread::sleep_for(kTick);
      *members_changed_ = true;
    } catch (...) {
      control_->post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
    control_->post([this] { listing_ = false; });
  });
}

void Session::enrol_anew() {
  if (enrolling_ || !membership_->is_amended()) return;
  enrolling_ = true;
  registry_.post([this] {
    try {
      membership_->enrol();
    } catch (const std::exception&) {
      // The next tick tries again.
    }
    control_->post([this] { enrolling_ = false; });
  });
}

void Session::lead() {
  leadership_.emplace(*membership_, job_, *control_, registry_,
                      [this](const std::vector<Seat>& to, ToMember message) {
                        post(to, {id(), std::move(message)});
                      });
}

void Session::deliver(std::string message) {
  control_->post([this, mail = progress_.completed(read_peer_message(message))]() mutable {
    on_peer_message(std::move(mail));
  });
}

void Session::on_peer_message(PeerMessage mail) {
  if (ToLeader* const message = std::get_if<ToLeader>(&mail.message))
    return on_message(mail.from, std::move(*message), Clock::now());
  auto& message = std::get<ToMember>(mail.message);
  const ClusterRecord* const news = std::get_if<ClusterRecord>(&message);
  const bool is_newer = news != nullptr && news->serial > record().serial;
  if (is_newer) check_catalog(*news);
  on_message(std::move(message));
  if (is_newer) follow_record();
}

void Session::check_catalog(const ClusterRecord& record) {
  if (record.builds.current != membership_->self().build) {
    has_checked_catalog_ = false;
  } else if (!record.seats.empty() && !record.ending &&
             !std::exchange(has_checked_catalog_, true) && !membership_->has_stored_catalog()) {
    throw Retry(kCatalogMovedOn);
  }
}

void Session::follow_record() {
  const ClusterRecord& record = this->record();
  if (node_.is_in_force.exchange(is_in_force()) && !is_in_force()) {
    log_info(
        "the job has switched to another build. This process takes it back if that one ends before "
        "its first commit, and can be stopped after that");
  }
  if (is_in_force() && !std::exchange(node_.has_served, true))
    membership_->amend([](Candidate& self) { self.has_served = true; });
  const bool is_seated = is_in_force() && !record.seats.empty();
  node_.coordinates = is_seated && record.coordinator.member == id();
  if (is_seated) {
    job_.paused = node_.paused = !record.paused_for.empty();
    node_.latest.set({std::make_shared<const ClusterView>(links_, record),
                      std::make_shared<const Progress>(record.entry.progress)});
  }
  if (ending()) return;
  stand_by();
  prepare_next_slot();
}

bool Session::waits_its_turn() const {
  Candidate self = membership_->self();
  self.has_served = node_.has_served;
  return may_succeed(record(), self);
}

void Session::stand_by() {
  if (worker_ || !(is_in_force() || waits_its_turn())) return standby_.reset();
  if (standby_) return standby_->follow(record());
  if (record().seats.empty()) return;
  if (is_in_force()) log_info("every slot is taken, so this process stands by");
  standby_.emplace(node_, *membership_, record(), damage_reporter());
}

void Session::prepare_next_slot() {
  std::optional<NextLayout> next = record().layout.next;
  const std::optional<WorkerId> slot = next ? next->slot_of(id()) : std::nullopt;
  if (!slot || next->origin.empty()) {
    if (!std::exchange(next_layout_, std::nullopt)) return;
    next_owner_.reset();
    discard_next_copy(node_);
    return sweeper_.post([this] { empty_trash(node_); });
  }
  if (next_owner_ && next_layout_ && next_layout_->slot_of(id()) == slot &&
      next_layout_->workers == next->workers && next_layout_->origin == next->origin) {
    return next_owner_->follow(record());
  }
  next_layout_ = std::move(next);
  next_owner_.emplace(node_, *membership_, record(), damage_reporter(), slot);
}

Standby::OnDamage Session::damage_reporter() {
  return [this](SnapshotDamaged damaged) {
    control_->post([this, damaged] {
      if (Clock::now() < next_damage_report_) return;
      next_damage_report_ = Clock::now() + kDamageReportInterval;
      tell_leader(damaged);
    });
  };
}

void Session::post(const std::vector<Seat>& to, PeerMessage mail) {
  for (const Seat& seat : to) {
    if (seat.member != membership_->self().id) mailer_.send(seat.address, mail);
  }
  if (std::ranges::count(to, membership_->self().id, &Seat::member) == 0) return;
  control_->post([this, own = std::move(mail)]() mutable { on_peer_message(std::move(own)); });
}

void Session::take(WorkerId slot) {
  standby_.reset();
  next_owner_.reset();
  worker_.reset();
  if (const std::size_t threads = record().layout.threads; threads != job_.options.threads) {
    log_info(fmt::format("every worker runs {} threads, which `tine rescale` can change", threads));
    connect(threads);
  }
  worker_.emplace(
      SlotWorker::Setting{.node = node_,
                          .membership = *membership_,
                          .member = member(),
                          .job = job_,
                          .work_wanted = work_wanted_,
                          .exchange = exchange_,
                          .wake = [this] { control_->post([] {}); },
                          .send = [this](ToLeader message) { tell_leader(std::move(message)); },
                          .fail_alone = [this](Failure failure) { failure_ = std::move(failure); }},
      slot);
  node_.has_state = true;
  if (!record().layout.next) discard_next_copy(node_);
  sweeper_.post([this] { empty_trash(node_); });
}

}  // namespace tine::detail
