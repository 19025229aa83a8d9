#include "tine/detail/leader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "seating.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReadPause = 100ms;
constexpr Duration kAnnouncementInterval = 500ms;

/// Forgets the epochs whose deltas nobody will replay, and the origin once nobody needs it.
void prune(ClusterRecord& record) {
  Layout& layout = record.layout;
  TxId oldest = record.entry.txid;
  for (WorkerId slot = 0; slot < layout.workers(); ++slot) {
    oldest = std::min(oldest, layout.logged_after(slot));
  }
  History& history = record.history;
  history.erase(history.begin(), std::prev(history.upper_bound(oldest + 1)));
  if (std::ranges::all_of(layout.snapshots, [](const auto& own) { return own.size() == 2; })) {
    layout.origin.clear();
  }
}

}  // namespace

Leader::Leader(CoordinatorOptions options, Seat self)
    : options_(std::move(options)), self_(std::move(self)) {}

void Leader::on_members(std::vector<Candidate> members) {
  members_ = std::move(members);
  next_announcement_ = {};
}

void Leader::on_message(MemberId from, ToLeader message, Instant now) {
  if (!in_epoch()) return;
  const std::optional<WorkerId> slot = stored_.slot_of(from);
  std::visit(Overloaded{
                 [&](RescaleWanted wanted) {
                   if (wanted.layout != stored_.layout.number || wanted.workers == 0) return;
                   if (!rescale_) rescale_ = wanted;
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
  if (record.entry.epoch != stored_.entry.epoch) coordinator_.reset();
  stored_ = std::move(record);
  version_ = version;
  phase_ = stored_.ends(self_.member) ? Phase::over : Phase::unseated;
  next_announcement_ = {};
}

void Leader::on_written(Registry::Version version) {
  busy_ = false;
  stored_ = std::move(writing_);
  version_ = version;
  next_announcement_ = {};
  if (stored_.ending) {
    phase_ = Phase::over;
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
  if (phase_ == Phase::running) run_batches(now);
  if (busy_) return std::exchange(commands_, {});

  if (phase_ == Phase::unread && now >= next_read_) {
    busy_ = true;
    commands_.emplace_back(Read{});
  } else if (fatal_ && (phase_ == Phase::unseated || phase_ == Phase::draining)) {
    end(fatal_);
  } else if (phase_ == Phase::unseated) {
    raise_epoch(stored_);
  } else if (in_epoch() && dirty_) {
    write();
  } else if (phase_ == Phase::draining) {
    finish_draining();
  }
  return std::exchange(commands_, {});
}

void Leader::raise_epoch(ClusterRecord record) {
  Layout& layout = record.layout;
  const std::size_t missing =
      layout.workers() - std::min<std::size_t>(layout.workers(), members_.size());
  if (missing != std::exchange(missing_, missing) && missing > 0) {
    commands_.emplace_back(Warn{fmt::format("the job has {} slots, and waits for {} more process{}",
                                            layout.workers(), missing, missing == 1 ? "" : "es")});
  }
  if (missing > 0) return;

  record.history[record.entry.txid + 1] = ++record.entry.epoch;
  record.coordinator = self_;
  record.seats = seats_for(record, members_);
  record.draining = false;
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
  if (rescale_ && rescale_->layout != stored_.layout.number) rescale_.reset();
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
  if (rescale_ || fatal_) coordinator_->stop();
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
                     dirty_ = true;
                   },
                   [&](Coordinator::Finish& finish) {
                     if (!fatal_) fatal_ = std::move(finish.failure);
                     phase_ = Phase::draining;
                     wanted_.draining = dirty_ = true;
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

void Leader::finish_draining() {
  Layout next{.number = stored_.layout.number + 1, .since = stored_.entry.txid};
  for (const std::vector<Snapshot>& own : stored_.layout.snapshots) {
    if (own.empty() || own.back().txid != stored_.entry.txid) return;
    next.origin.push_back(own.back());
  }
  if (coordinator_->input_done()) return end(std::nullopt);

  coordinator_.reset();
  ClusterRecord record = stored_;
  const std::uint32_t workers =
      std::exchange(rescale_, std::nullopt).value_or(RescaleWanted{}).workers;
  if (workers > 0 && workers <= members_.size()) {
    next.snapshots.resize(workers);
    record.layout = std::move(next);
  }
  phase_ = Phase::unseated;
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
