#include "process.hpp"

#include "tine/detail/succession.hpp"

namespace tine::simulator {
namespace {

constexpr Millis kTick = 100;

PartitionProgress new_partition(std::size_t id) {
  return {.source = "in", .partition = {.number = static_cast<std::int32_t>(id)}};
}

}  // namespace

Process::Process(World& world, Machine& machine, const Candidate& self)
    : SessionLogic(self.id, self.build),
      world_(world),
      machine_(machine),
      self_(self),
      timers_(world.clock, machine.paused_until) {
  timers_.after(kTick, [this] { tick(); });
}

void Process::tick() {
  timers_.after(kTick, [this] { tick(); });
  if (++ticks_ % 3 == 0) remind();
  follow();
  turn();
}

void Process::follow() {
  if (record().serial == 0) return;
  self_.copied_layout = 0;
  self_.next_copy.reset();
  if (!worker_ && (is_in_force() || may_succeed(record(), self_))) {
    bool has_all = true;
    for (WorkerId slot = 0; slot < record().layout.workers(); ++slot)
      has_all &= update_copy(machine_.copies[slot], record(), slot);
    if (has_all) self_.copied_layout = record().layout.number;
  }
  const std::optional<NextLayout>& next = record().layout.next;
  if (const auto slot = next && !next->origin.empty() ? next->slot_of(id()) : std::nullopt) {
    ClusterRecord then = record();
    then.layout = rescaled(then);
    if (world_.random.percent(world_.weather.slow_work)) {
      tell_leader(
          SnapshotDamaged{record().layout.number, restore_points(then.layout, *slot)[0].txid});
    } else if (update_copy(machine_.next_copy, then, *slot)) {
      self_.next_copy = machine_.next_copy->state;
    }
  }
  world_.enrol(self_);
}

bool Process::update_copy(std::optional<Disk>& copy, const ClusterRecord& record,
                          WorkerId slot) try {
  if (!copy || !record.layout.goes_on_from(slot, copy->state) ||
      copy->state.txid > record.entry.txid) {
    if (world_.store_away_until > world_.clock.now()) return false;
    const RestorePoint point = restore_points(record.layout, slot).front();
    const Placement placement = record.layout.placement(slot);
    copy = {{placement, point.txid}, restore(world_, point, placement)};
  }
  replay(world_, record, slot, copy->state.txid, record.entry.txid,
         [&](const Delta& delta) { apply_changes(delta, copy->balances); });
  copy->state.txid = record.entry.txid;
  world_.model.check_state("a copy", copy->state.placement, record.entry.txid, copy->balances);
  return true;
} catch (const Error&) {
  // Its record is old, and what that names has been deleted.
  copy.reset();
  return false;
}

void Process::turn() {
  advance();
  if (!ending()) return;
  const std::optional<Failure>& failure = ending()->failure;
  require(!failure || failure->cause == "the sink is broken", "the job stopped: {}",
          failure.value_or(Failure{}).cause);
  exit();
}

void Process::receive(std::function<void(Process&)> arrive) {
  if (machine_.paused_until < world_.clock.now()) return arrive(*this);
  timers_.after(0, [this, waiting = std::move(arrive)] { waiting(*this); });
}

void Process::notify(Millis wait) {
  timers_.after(wait, [this] { on_members(world_.members) ? turn() : exit(); });
}

void Process::lead() { leader_.emplace(world_.settings.coordinator, self_); }

void Process::exit() {
  timers_.after(0, [&world = world_, &machine = machine_] { world.stop(machine, 0); });
}

void Process::break_sink() {
  if (!worker_) return;
  member().on_broken({.kind = Failure::Kind::fatal, .cause = "the sink is broken"});
  turn();
}

void Process::send(const Seat& to, ToLeader message) {
  world_.send(machine_, to.address, [from = id(), carried = std::move(message)](Process& peer) {
    peer.on_message(from, carried, peer.world_.clock.instant());
    peer.turn();
  });
}

void Process::on_mail(const ToMember& message) {
  const auto* news = std::get_if<ClusterRecord>(&message);
  if (news && news->slot_of(id()) && !worker_ &&
      world_.random.percent(2 * world_.weather.slow_work)) {
    // It stalls as it takes a slot, and may be replaced before it reads the snapshot and the log.
    world_.pause(machine_);
    return receive([message](Process& self) { self.on_mail(message); });
  }
  on_message(message);
  if (is_in_force() && !std::exchange(self_.has_served, true)) world_.enrol(self_);
  turn();
}

void Process::take(WorkerId slot) {
  world_.trace("member {} takes slot {}", id(), slot);
  worker_.emplace(world_, machine_, *this, slot);
}

bool Process::advance_leader() {
  Coordinator* coordinator = leader_->coordinator();
  while (coordinator && coordinator->progress().partitions.size() < world_.input.size()) {
    world_.saw(Seen::partition_found);
    coordinator->add_partition(new_partition(coordinator->progress().partitions.size()));
  }
  auto commands = leader_->advance(world_.clock.instant());
  for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  return !commands.empty();
}

void Process::obey(Leader::Send& send) {
  const auto message = std::make_shared<const ToMember>(std::move(send.message));
  for (const Seat& seat : send.to) {
    world_.send(machine_, seat.address, [message](Process& to) { to.on_mail(*message); });
  }
}

void Process::obey(Leader::Read /*read*/) {
  if (!world_.serves(id()) || world_.random.percent(world_.weather.lost_reply)) {
    return fail_ledger_call(world_.delay(20));
  }
  ClusterRecord record = world_.record;
  auto& partitions = record.entry.progress.partitions;
  while (partitions.size() < world_.input.size()) {
    partitions.push_back(new_partition(partitions.size()));
  }
  timers_.after(world_.delay(world_.weather.slow_work),
                [this, read = std::move(record), version = world_.version]() mutable {
                  leader_->on_read(std::move(read), version);
                  turn();
                });
}

void Process::obey(Leader::Write& write) {
  enum class Fate { answered, lost, unanswered, late };
  const Fate fate = world_.random.percent(world_.weather.lost_reply)
                        ? static_cast<Fate>(world_.random.between(1, 3))
                        : Fate::answered;
  const Millis there = world_.delay(fate == Fate::late ? 100 : world_.weather.slow_work);
  const auto reply = std::make_shared<std::optional<Registry::Version>>();
  world_.clock.after(there, [&world = world_, id = id(), sent = std::move(write), reply, fate] {
    if (fate == Fate::lost) return world.saw(Seen::write_lost);
    *reply = world.write(id, sent.record, sent.version);
    if (!*reply || fate == Fate::answered) return;
    world.saw(fate == Fate::late ? Seen::write_landed_late : Seen::write_landed_unanswered);
  });
  if (fate != Fate::answered) return fail_ledger_call(fate == Fate::late ? 1 : there + 1);
  timers_.after(there + world_.delay(world_.weather.slow_work), [this, reply] {
    *reply ? leader_->on_written(**reply) : leader_->on_ledger_failed(world_.clock.instant());
    turn();
  });
}

void Process::fail_ledger_call(Millis wait) {
  timers_.after(wait, [this] {
    leader_->on_ledger_failed(world_.clock.instant());
    turn();
  });
}

}  // namespace tine::simulator
