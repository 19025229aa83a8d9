#include "tine/detail/leader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rescaling.hpp"
#include "seating.hpp"
#include "tine/detail/succession.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReadPause = 100ms;
constexpr Duration kAnnouncementInterval = 500ms;
constexpr Duration kFollowInterval = 250ms;
/// The next build may be what mends a sink that is away.
constexpr Duration kDeliveryPatience = 5s;

/// Forgets the epochs whose deltas nobody will replay, and the origin once nobody needs it.
void prune(ClusterRecord& record) {
  Layout& layout = record.layout;
  if (std::ranges::all_of(layout.snapshots, [](const auto& own) { return own.size() == 2; })) {
    layout.origin.clear();
  }
  TxId oldest = record.entry.txid;
  for (WorkerId slot = 0; slot < layout.workers(); ++slot) {
    oldest = std::min(oldest, layout.unneeded_through(slot));
  }
  for (const Snapshot& snapshot : layout.origin) oldest = std::min(oldest, snapshot.txid);
  History& history = record.history;
  history.erase(history.begin(), std::prev(history.upper_bound(oldest + 1)));
}

}  // namespace

Leader::Leader(CoordinatorOptions options, Candidate self)
    : options_(std::move(options)), self_(std::move(self)) {}

void Leader::on_members(std::vector<Candidate> members) {
  all_members_ = members_ = std::move(members);
  std::erase_if(members_, [&](const Candidate& member) { return member.build != self_.build; });
  next_announcement_ = next_read_ = {};
}

void Leader::on_message(MemberId from, ToLeader message, Instant now) {
  if (!in_epoch()) return;
  const std::optional<WorkerId> slot = stored_.slot_of(from);
  std::visit(Overloaded{
                 [&](RescaleWanted wanted) { on_rescale_wanted(wanted); },
                 [&](SnapshotDamaged damaged) { on_damage(damaged); },
                 [&](Delivered delivered) {
                   if (slot && delivered.epoch == stored_.entry.epoch) delivered_.insert(*slot);
                 },
                 [&](SnapshotTaken taken) {
                   if (taken.epoch == stored_.entry.epoch && slot == taken.snapshot.slot) {
                     register_snapshot(taken.snapshot);
                   }
                 },
                 [&](Failed& failed) {
                   if (!slot || failed.epoch != stored_.entry.epoch) return;
                   if (phase_ == Phase::running) {
                     coordinator_->on_message(*slot, std::move(failed), now);
                   } else if (failed.failure.kind == Failure::Kind::fatal) {
                     fail(std::move(failed.failure), now);
                   }
                 },
                 [&](auto& other) {
                   if (slot && phase_ == Phase::running) {
                     coordinator_->on_message(*slot, std::move(other), now);
                   }
                 },
             },
             message);
}

void Leader::on_read(ClusterRecord record, Registry::Version version) {
  busy_ = false;
  if (record.entry.epoch != stored_.entry.epoch || record.seats.empty()) coordinator_.reset();
  stored_ = std::move(record);
  version_ = version;
  phase_ = stored_.ends(self_.id) ? Phase::over : Phase::unseated;
  next_announcement_ = {};
}

void Leader::on_written(Registry::Version version) {
  busy_ = false;
  stored_ = std::move(writing_);
  version_ = version;
  next_announcement_ = {};
  if (stored_.ending) {
    phase_ = Phase::over;
  } else if (phase_ == Phase::switching) {
    next_read_ = {};
    start_over();
  } else if (phase_ == Phase::raising) {
    begin_epoch();
  } else if (phase_ == Phase::running) {
    coordinator_->on_decided(stored_.entry.epoch, stored_.entry.txid);
  }
}

void Leader::on_ledger_failed(Instant now) {
  busy_ = false;
  next_read_ = now + kReadPause;
  start_over();
}

void Leader::fail(Failure failure, Instant now) {
  failure.kind = Failure::Kind::fatal;
  if (phase_ == Phase::running) coordinator_->on_failure(failure, now);
  if (!fatal_) fatal_ = std::move(failure);
}

void Leader::start_over() {
  phase_ = Phase::unread;
  coordinator_.reset();
  dirty_ = false;
}

std::vector<Leader::Command> Leader::advance(Instant now) {
  const auto is_gone = [&](const Seat& seat) {
    return std::ranges::count(members_, seat.member, &Candidate::id) == 0;
  };
  if (in_epoch() && std::ranges::any_of(stored_.seats, is_gone)) {
    commands_.emplace_back(
        Warn{fmt::format("the worker at {} has left its slot",
                         std::ranges::find_if(stored_.seats, is_gone)->address)});
    start_over();
  }
  // Workers hear of a write before any cut that follows from it.
  if ((in_epoch() || phase_ == Phase::over) && now >= next_announcement_) announce(now);
  if (in_epoch()) tend_rescale();
  if (phase_ == Phase::running) run_batches(now);
  if (busy_) return std::exchange(commands_, {});

  if (phase_ == Phase::unread && now >= next_read_) {
    busy_ = true;
    commands_.emplace_back(Read{});
  } else if (phase_ == Phase::unseated) {
    take_charge(now);
  } else if (fatal_ && phase_ == Phase::draining) {
    end(fatal_);
  } else if (in_epoch() && dirty_) {
    write();
  } else if (phase_ == Phase::draining) {
    stored_.draining ? finish_draining() : finish_handing_over(now);
  }
  return std::exchange(commands_, {});
}

void Leader::take_charge(Instant now) {
  const bool is_in_force = stored_.builds.current == self_.build;
  const bool is_needed = is_understaffed(stored_, all_members_);
  if (is_in_force && fatal_) return end(fatal_);
  if (is_in_force && !is_needed) return raise_epoch(stored_);
  if (is_needed && successor(stored_, all_members_) == self_.build)
    return hand_over(stored_, self_.build);

  const std::uint32_t slots = stored_.layout.workers();
  const std::size_t missing = slots - std::min<std::size_t>(slots, members_.size());
  if (missing != std::exchange(missing_, missing) && missing > 0 && (is_in_force || is_needed)) {
    commands_.emplace_back(Warn{fmt::format("the job has {} slots, and waits for {} more process{}",
                                            slots, missing, missing == 1 ? "" : "es")});
  }
  if (is_in_force && all_members_.size() == members_.size()) return;
  if (!is_in_force) announce(now);
  next_read_ = now + kFollowInterval;
  start_over();
}

void Leader::hand_over(ClusterRecord record, BuildId to) {
  wanted_ = handed_over(std::move(record), to, all_members_);
  phase_ = Phase::switching;
  write();
}

void Leader::raise_epoch(ClusterRecord record) {
  Layout& layout = record.layout;
  missing_ = 0;
  record.history[record.entry.txid + 1] = ++record.entry.epoch;
  record.coordinator = {self_.id, self_.address};
  record.seats = seats_for(record, members_);
  record.draining = record.handing_over = false;
  record.ending.reset();
  if (layout.threads == 0) {
    layout.threads = ~std::uint32_t{0};
    for (const Candidate& member : members_) {
      if (record.slot_of(member.id)) layout.threads = std::min(layout.threads, member.threads);
    }
  }
  wanted_ = std::move(record);
  phase_ = Phase::raising;
  write();
}

void Leader::begin_epoch() {
  phase_ = Phase::running;
  delivered_.clear();
  if (coordinator_) return coordinator_->on_epoch_raised(stored_.entry);
  options_.workers = stored_.layout.workers();
  coordinator_.emplace(options_, stored_.entry);
}

void Leader::follow_activity() {
  std::map<MemberId, std::uint64_t> inactive;
  for (const Candidate& member : members_) {
    if (member.inactive != 0) inactive[member.id] = member.inactive;
  }
  coordinator_->pause(!inactive.empty());
  if (inactive == wanted_.paused_for || (!inactive.empty() && !coordinator_->idle())) return;
  wanted_.paused_for = std::move(inactive);
  dirty_ = true;
}

void Leader::run_batches(Instant now) {
  if (fatal_ || is_switch_due()) coordinator_->stop();
  // A snapshot can be replaced only by a later one.
  coordinator_->reach(stored_.layout.renew_from.value_or(0));
  follow_activity();
  const auto send = Overloaded{
      [&](Cut& cut) {
        commands_.emplace_back(Send{stored_.seats, std::move(cut)});
      },
      [&](Prepare prepare) {
        commands_.emplace_back(Send{stored_.seats, prepare});
      },
      [](const auto& /*announced_with_the_record*/) {},
  };
  for (Coordinator::Command& command : coordinator_->advance(now)) {
    std::visit(Overloaded{
                   [&](Coordinator::Broadcast& broadcast) { std::visit(send, broadcast.message); },
                   [&](Coordinator::Warn& warning) { commands_.emplace_back(std::move(warning)); },
                   [&](Coordinator::RaiseEpoch /*raise*/) {
                     phase_ = Phase::unread;
                     dirty_ = false;
                   },
                   [&](Coordinator::Decide& decide) {
                     wanted_.entry = std::move(decide.entry);
                     Builds::Stage& stage = wanted_.builds.stage;
                     if (stage == Builds::Stage::on_trial &&
                         wanted_.entry.progress.catalog.version >= self_.catalog) {
                       stage = Builds::Stage::settled;
                     }
                     dirty_ = true;
                   },
                   [&](Coordinator::Finish& finish) {
                     if (!fatal_) fatal_ = std::move(finish.failure);
                     phase_ = Phase::draining;
                     wanted_.draining = fatal_ || coordinator_->input_done();
                     wanted_.handing_over = !wanted_.draining;
                     hand_over_by_ = now + kDeliveryPatience;
                     dirty_ = true;
                   },
               },
               command);
  }
}

void Leader::register_snapshot(const Snapshot& snapshot) {
  std::vector<Snapshot>& own = wanted_.layout.snapshots[snapshot.slot];
  if (!own.empty() && snapshot.txid <= own.back().txid) return;
  own.push_back(snapshot);
  if (own.size() > 2) own.erase(own.begin());
  dirty_ = true;
}

void Leader::on_rescale_wanted(RescaleWanted wanted) {
  std::optional<NextLayout>& next = wanted_.layout.next;
  if (wanted.layout != stored_.layout.number || wanted.workers == (next ? next->workers : 0))
    return;
  if (wanted.workers == 0) {
    next.reset();
  } else {
    next = {.workers = wanted.workers};
  }
  dirty_ = true;
}

void Leader::on_damage(SnapshotDamaged damaged) {
  Layout& layout = wanted_.layout;
  if (damaged.layout != layout.number || damaged.txid < layout.renew_from) return;
  layout.renew_from = stored_.entry.txid + 1;
  if (layout.next) layout.next->origin.clear();
  dirty_ = true;
}

void Leader::tend_rescale() {
  if (!wanted_.layout.next) return;
  const Layout before = wanted_.layout;
  prepare_rescale(wanted_, members_);
  dirty_ |= wanted_.layout != before;
}

bool Leader::is_switch_due() const {
  return successor(stored_, all_members_) || is_rescale_ready(stored_, members_);
}

void Leader::finish_draining() {
  for (WorkerId slot = 0; slot < stored_.layout.workers(); ++slot) {
    if (!stored_.layout.has_snapshot(slot, stored_.entry.txid)) return;
  }
  end(std::nullopt);
}

void Leader::finish_handing_over(Instant now) {
  const std::optional<BuildId> build = successor(stored_, all_members_);
  const bool is_delivered = delivered_.size() == stored_.layout.workers();
  if (!is_delivered && is_switch_due() && !(build && now >= hand_over_by_)) return;

  coordinator_.reset();
  ClusterRecord record = stored_;
  if (is_delivered) record.layout.drained = record.entry.txid;
  if (build) return hand_over(std::move(record), *build);
  if (is_rescale_ready(record, members_)) record.layout = rescaled(record);
  raise_epoch(std::move(record));
}

void Leader::end(std::optional<Failure> failure) {
  wanted_ = stored_;
  wanted_.ending = {.failure = std::move(failure)};
  for (const Candidate& member : members_) wanted_.ending->members.push_back(member.id);
  phase_ = Phase::raising;
  write();
}

void Leader::write() {
  if (!wanted_.history.empty()) prune(wanted_);
  wanted_.serial = stored_.serial + 1;
  writing_ = wanted_;
  busy_ = true;
  dirty_ = false;
  commands_.emplace_back(Write{writing_, version_});
}

void Leader::announce(Instant now) {
  next_announcement_ = now + kAnnouncementInterval;
  Send send{.message = stored_};
  for (const Candidate& member : members_) send.to.push_back({member.id, member.address});
  commands_.emplace_back(std::move(send));
}

}  // namespace tine::detail
