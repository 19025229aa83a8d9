#include "world.hpp"

#include <boost/describe/enum_to_string.hpp>
#include <utility>

#include "process.hpp"
#include "storage.hpp"

namespace tine::simulator {

World::World(std::uint64_t seed, Tally& total, bool traced)
    : random(seed), tally(total), tracing(traced) {}

World::~World() = default;

void World::saw(Seen what) {
  ++tally[static_cast<std::size_t>(what)];
  if (tracing) trace("  ({})", boost::describe::enum_to_string(what, ""));
}

bool World::strikes(std::uint32_t chance, Seen what) {
  if (!random.percent(chance)) return false;
  saw(what);
  return true;
}

Millis World::delay(std::uint32_t late_chance) {
  if (!random.percent(late_chance)) return random.between(1, 4);
  return random.between(5, random.percent(50) ? 50 : kVeryLate);
}

void World::start(Machine& machine) {
  if (machine.process) return;
  machine.paused_until = 0;
  machine.process = std::make_unique<Process>(*this, machine, join(machine));
  trace("member {} of build {} starts on machine {}", machine.process->id(), machine.build,
        machine.number);
  notify();
}

void World::stop(Machine& machine, Millis lingering) {
  if (!machine.process) return;
  const MemberId session = machine.process->id();
  trace("member {} stops", session);
  machine.process.reset();
  clock.after(lingering, [this, session] { expire(session); });
}

void World::pause(Machine& machine) {
  if (!machine.process || machine.paused_until > clock.now()) return;
  const Millis span = random.between(1, kVeryLate);
  const MemberId session = machine.process->id();
  trace("member {} pauses for {} ms", session, span);
  machine.paused_until = clock.now() + span;
  if (span > kSessionTimeout) clock.after(kSessionTimeout, [this, session] { expire(session); });
}

void World::send(Machine& from, const std::string& address, std::function<void(Process&)> arrive) {
  if (strikes(weather.lost_message, Seen::message_lost)) return;
  Machine& to = machine_at(address);
  const auto deliver = [&](Millis wait, std::function<void(Process&)> action) {
    clock.after(wait, [&to, carried = std::move(action)]() mutable {
      if (to.process) to.process->receive(std::move(carried));
    });
  };
  if (strikes(weather.repeated_message, Seen::message_repeated)) deliver(delay(70), arrive);
  if (strikes(weather.late_message, Seen::message_late)) return deliver(delay(100), arrive);
  Millis& arrival = from.arrivals[to.number];
  arrival = std::max(arrival, clock.now() + delay());
  deliver(arrival - clock.now(), std::move(arrive));
}

Candidate World::join(const Machine& machine) {
  members.push_back(
      {.id = ++last_member, .address = std::to_string(machine.number), .build = machine.build});
  builds[last_member] = machine.build;
  if (machine.disk) members.back().disk = machine.disk->state;
  return members.back();
}

void World::enrol(const Candidate& member) {
  const auto listed = std::ranges::find(members, member.id, &Candidate::id);
  if (listed == members.end() || *listed == member) return;
  *listed = member;
  notify();
}

void World::expire(MemberId session) {
  if (std::erase_if(members, [&](const Candidate& one) { return one.id == session; }) == 0) return;
  trace("the session of member {} ends", session);
  notify();
}

void World::notify() {
  for (Machine& machine : machines) {
    if (!machine.process) continue;
    // One that has lost its session is out of touch, and so the last to know.
    const bool late =
        !is_member(machine.process->id()) || strikes(weather.late_notice, Seen::notice_late);
    machine.process->notify(std::max<Millis>(0, machine.paused_until - clock.now()) +
                            delay(late ? 100 : 0));
  }
}

bool World::is_member(MemberId session) const {
  return std::ranges::count(members, session, &Candidate::id) > 0;
}

bool World::holds_seat(WorkerId slot, const Seat& seat) const {
  return record.slot_of(seat.member) == slot && record.seats[slot].since == seat.since;
}

std::optional<Registry::Version> World::write(MemberId session, const ClusterRecord& next,
                                              Registry::Version expected) {
  if (!serves(session) || strikes(expected != version ? 100 : 0, Seen::write_fenced)) {
    return std::nullopt;
  }
  trace("member {} writes serial {}: epoch {}, txid {}, layout {} of {} slots{}{}", session,
        next.serial, next.entry.epoch, next.entry.txid, next.layout.number, next.layout.workers(),
        next.draining ? ", draining" : "", next.ending ? ", ending" : "");
  const ClusterRecord before = std::exchange(record, next);
  usurped = !is_member(session);
  model.on_written(before, record);
  note_write(before);
  for (const Seat& seat : record.seats) {
    require(builds.at(seat.member) == record.builds.current,
            "member {} has a slot, though its build is not in force", seat.member);
  }
  if (record.layout != before.layout) check_recovery(*this);
  return ++version;
}

void World::note_write(const ClusterRecord& before) {
  if (usurped) saw(Seen::rival_wrote);
  if (before.serial > 0 && record.coordinator.member != before.coordinator.member) {
    saw(Seen::takeover);
  }
  if (record.layout.workers() > before.layout.workers()) saw(Seen::rescaled_up);
  if (record.layout.workers() < before.layout.workers()) saw(Seen::rescaled_down);
  if (record.layout.renew_from > before.layout.renew_from && before.layout.renew_from)
    saw(Seen::snapshot_renewed);
  if (record.builds.stage == Builds::Stage::undone &&
      record.builds.current != before.builds.current) {
    saw(Seen::upgrade_undone);
  } else if (record.builds.current != before.builds.current) {
    saw(before.handing_over ? Seen::upgraded : Seen::upgraded_by_force);
  }
  if (before.history.size() > record.history.size() + 200) saw(Seen::long_history_pruned);
  if (record.ending) saw(record.ending->failure ? Seen::ended_by_failure : Seen::ended_caught_up);
}

}  // namespace tine::simulator
