#include "worker.hpp"

#include <utility>

#include "process.hpp"
#include "tine/error.hpp"

namespace tine::simulator {
namespace {

constexpr std::size_t kKeptViews = 3;
constexpr std::size_t kMaxOutbox = 6;
constexpr std::size_t kMaxUnreleased = 2;

}  // namespace

Worker::Worker(World& world, Machine& machine, Process& process, WorkerId slot)
    : world_(world),
      machine_(machine),
      process_(process),
      placement_(process.record().layout.placement(slot)),
      seat_(process.record().seats[slot]),
      timers_(world.clock, machine.paused_until),
      log_(open_log(world, slot)) {
  const ClusterRecord& record = process.record();
  const TxId delivered = record.layout.delivered(slot);
  unless_replaced([&] {
    load();
    log_.follow(record.history);
    log_.replay(std::min(delivered, revealed_), record.entry.txid, [&](const Delta& delta) {
      if (delta.txid > revealed_) apply_changes(delta, balances_);
      if (delta.txid > delivered) offer(delta);
    });
    revealed_ = record.entry.txid;
  });
}

void Worker::load() {
  const ClusterRecord& record = process_.record();
  std::optional<Disk>& disk = machine_.disk;
  if (disk && can_reuse(record, placement_.slot, disk->state)) {
    world_.saw(Seen::disk_reused);
  } else {
    // Any but the best stands in for the best being damaged.
    const std::vector<RestorePoint> points = restore_points(record.layout, placement_.slot);
    const RestorePoint& point = points[world_.random.below(points.size())];
    disk.reset();
    disk = {{placement_, point.txid}, restore(world_, point, placement_)};
    if (!point.snapshots.empty()) {
      const bool own = point.snapshots[0].layout == placement_.layout;
      world_.saw(own ? Seen::restored_from_snapshot : Seen::restored_from_origin);
    } else if (record.entry.txid > 0) {
      world_.saw(Seen::restored_from_log);
    }
  }
  revealed_ = disk->state.txid;
  balances_ = disk->balances;
}

void Worker::unless_replaced(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    require(!world_.holds_seat(placement_.slot, seat_), "member {} could not recover slot {}: {}",
            seat_.member, placement_.slot, error.what());
    world_.saw(Seen::restored_too_late);
    replaced_ = true;
  }
}

void Worker::on_message(ToWorker message) {
  protocol_.on_message(std::move(message));
  advance();
}

void Worker::on_input() {
  timers_.after(1, [this] {
    work_ = true;
    advance();
  });
}

void Worker::remind() {
  protocol_.remind();
  advance();
}

void Worker::advance() {
  while (!replaced_) {
    if (outbox_.size() < kMaxOutbox && unreleased_.size() <= kMaxUnreleased) {
      protocol_.on_room(work_);
    }
    auto commands = protocol_.advance();
    if (commands.empty()) return;
    for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  }
}

void Worker::obey(WorkerProtocol::Send& send) {
  std::visit([&](auto& message) { process_.tell_leader(std::move(message)); }, send.message);
}

void Worker::obey(WorkerProtocol::Process& process) {
  batch_ = {std::move(process.cut)};
  const Cut& cut = batch_->cut;
  world_.trace("member {} processes txid {} in slot {}: epoch {}, attempt {}", seat_.member,
               cut.txid, placement_.slot, cut.epoch, cut.attempt);
  std::vector<std::vector<Leg>> legs(placement_.workers);
  if (auto failure = read_input(legs)) return fail_batch(std::move(*failure));

  shuffled_.erase(shuffled_.begin(), shuffled_.lower_bound({cut.epoch, cut.attempt}));
  for (WorkerId to = 0; to < placement_.workers; ++to) {
    if (to == placement_.slot) continue;
    world_.send(machine_, process_.record().seats[to].address,
                [epoch = cut.epoch, attempt = cut.attempt, from = placement_.slot,
                 part = std::move(legs[to])](Process& peer) {
                  if (peer.worker()) peer.worker()->on_shuffle(epoch, attempt, from, part);
                });
  }
  on_shuffle(cut.epoch, cut.attempt, placement_.slot, std::move(legs[placement_.slot]));
}

std::optional<Failure> Worker::read_input(std::vector<std::vector<Leg>>& legs) {
  const Cut& cut = batch_->cut;
  BatchReport& report = batch_->report;
  // A replay reads more or less than the attempt before it.
  const std::size_t budget = cut.max_records == 0 ? 0 : world_.random.between(1, cut.max_records);
  std::size_t read = 0;
  report.caught_up = true;
  for (std::uint32_t id = placement_.slot; id < cut.from.partitions.size();
       id += placement_.workers) {
    PartitionProgress partition = cut.from.partitions[id];
    std::int64_t& offset = partition.position.offset;
    for (; offset < std::ssize(world_.input[id]) && read < budget; ++offset, ++read) {
      const Transfer& record = world_.input[id][offset];
      if (record.poison) {
        const auto names_it = [&](const Diversion& one) {
          return one.partition == id && one.offset == offset;
        };
        if (std::ranges::none_of(cut.diversions, names_it)) {
          return Failure{.kind = Failure::Kind::divert, .diversions = {{id, offset, "move"}}};
        }
        world_.saw(Seen::record_diverted);
        continue;
      }
      const std::int64_t amount = world_.random.between(1, 1000);
      const auto emit = [&](std::uint32_t key, std::int64_t change) {
        legs[slot_of_key(key, placement_.workers)].push_back({id, offset, key, change});
      };
      emit(record.from, -amount);
      emit(record.to, amount);
    }
    report.caught_up &= offset == std::ssize(world_.input[id]);
    if (partition != cut.from.partitions[id]) report.partitions[id] = std::move(partition);
  }
  work_ = !report.caught_up || cut.from.partitions.size() < world_.input.size();
  if (read == 0) return std::nullopt;
  report.counters["records"] = read;
  report.full = read == cut.max_records;
  if (read > world_.settings.largest_batch) {
    world_.saw(Seen::batch_too_large);
    return Failure{.kind = Failure::Kind::too_large, .cause = "the delta is too large"};
  }
  if (world_.strikes(world_.weather.failed_batch, Seen::batch_failed)) return Failure{};
  return std::nullopt;
}

void Worker::on_shuffle(Epoch epoch, Attempt attempt, WorkerId from, std::vector<Leg> legs) {
  shuffled_[{epoch, attempt}].emplace(from, std::move(legs));
  if (batch_ && !batch_->ending) gather();
}

void Worker::gather() {
  const auto& parts = shuffled_[{batch_->cut.epoch, batch_->cut.attempt}];
  if (parts.size() < placement_.workers) return;
  std::vector<Leg> legs;
  for (const auto& [from, part] : parts) legs.insert(legs.end(), part.begin(), part.end());
  batch_->report.wrote = !legs.empty();
  batch_->ending = true;

  Balances balances = balances_;
  for (const Delta& delta : appended_) apply_changes(delta, balances);
  processed_ = book(batch_->cut.txid, std::move(legs), balances);
  timers_.after(world_.delay(world_.weather.slow_work), [this] {
    protocol_.on_processed(std::exchange(batch_, std::nullopt)->report);
    advance();
  });
}

void Worker::fail_batch(Failure failure) {
  batch_->ending = true;
  timers_.after(world_.delay(5 * world_.weather.slow_work), [this, why = std::move(failure)] {
    batch_.reset();
    protocol_.on_failed(why);
    advance();
  });
}

void Worker::obey(WorkerProtocol::Cancel /*cancel*/) {
  world_.saw(Seen::batch_cancelled);
  if (!batch_->ending) fail_batch({});
}

void Worker::obey(WorkerProtocol::Append append) {
  require(append.txid == processed_.txid, "member {} was told to log txid {}, but processed {}",
          seat_.member, append.txid, processed_.txid);
  appended_.push_back(processed_);
  unwritten_.emplace_back(append.epoch, std::exchange(processed_, {}));
  if (unwritten_.size() == 1) write_next();
}

void Worker::write_next() {
  timers_.after(world_.delay(world_.weather.slow_work), [this] {
    const auto [epoch, delta] = unwritten_.front();
    unwritten_.pop_front();
    if (!unwritten_.empty()) write_next();
    world_.trace("member {} logs txid {} of epoch {}", seat_.member, delta.txid, epoch);
    if (!world_.holds_seat(placement_.slot, seat_)) world_.saw(Seen::zombie_appended);
    try {
      log_.append(epoch, delta);
      world_.model.on_logged(epoch, placement_.slot, delta);
      protocol_.on_appended(epoch, delta.txid);
    } catch (const Retry& retry) {
      protocol_.on_append_failed(epoch, delta.txid, retry.what());
    }
    advance();
  });
}

void Worker::obey(WorkerProtocol::Reveal& command) {
  for (; revealed_ < command.entry.txid; appended_.pop_front()) {
    require(!appended_.empty(), "member {} was told to reveal txid {}, which it does not have",
            seat_.member, command.entry.txid);
    reveal(appended_.front());
  }
  open_view();
  if (world_.random.percent(world_.settings.checkpoints)) checkpoint();
}

void Worker::obey(WorkerProtocol::Recover& command) {
  appended_.clear();
  work_ = true;
  if (revealed_ < command.entry.txid) world_.saw(Seen::rolled_forward);
  unless_replaced([&] {
    log_.follow(process_.record().history);
    log_.replay(revealed_, command.entry.txid, [&](const Delta& delta) { reveal(delta); });
    open_view();
  });
}

void Worker::reveal(const Delta& delta) {
  apply_changes(delta, balances_);
  revealed_ = delta.txid;
  offer(delta);
}

void Worker::open_view() {
  world_.trace("member {} reveals txid {}", seat_.member, revealed_);
  world_.model.check_state("a worker", placement_, revealed_, balances_);
  views_.emplace_back(revealed_, balances_);
  if (views_.size() > kKeptViews) views_.pop_front();
  if (wanted_checkpoint_) checkpoint_at(*wanted_checkpoint_);
}

const Balances* Worker::view(const Placement& placement, TxId txid) const {
  for (const auto& [kept, balances] : views_) {
    if (kept == txid && placement == placement_) return &balances;
  }
  return nullptr;
}

void Worker::offer(const Delta& delta) {
  if (delta.outbox->empty()) return;
  outbox_.push_back(delta);
  if (outbox_.size() == 1) timers_.after(world_.delay(), [this] { publish(); });
}

void Worker::publish() {
  const Millis away = world_.sink_away_until - world_.clock.now();
  if (away > 0) {
    world_.saw(Seen::sink_away);
    return timers_.after(away, [this] { publish(); });
  }
  TxId& cursor = world_.sink_cursors[placement_.slot];
  for (const Delta& delta : std::exchange(outbox_, {})) {
    if (delta.txid <= cursor) {
      world_.saw(Seen::sink_skipped_repeat);
      continue;
    }
    if (!world_.holds_seat(placement_.slot, seat_)) world_.saw(Seen::zombie_published);
    world_.model.on_published(placement_.slot, delta);
    cursor = delta.txid;
  }
  release_snapshots();
  advance();
}

void Worker::checkpoint_at(TxId txid) {
  wanted_checkpoint_ = txid;
  if (revealed_ >= txid) checkpoint();
}

void Worker::checkpoint() {
  wanted_checkpoint_.reset();
  if (replaced_ || std::exchange(checkpointed_, revealed_) == revealed_) return;
  machine_.disk = {{placement_, revealed_}, balances_};
  const Snapshot snapshot{placement_.layout, placement_.slot, revealed_, seat_.since};
  const Millis now = world_.clock.now();
  snapshots_busy_until_ =
      std::max(snapshots_busy_until_, now + world_.delay(5 * world_.weather.slow_work));
  timers_.after(snapshots_busy_until_ - now, [this, snapshot, balances = balances_] {
    world_.trace("member {} has a snapshot at txid {}", seat_.member, snapshot.txid);
    world_.snapshots.emplace_back(snapshot, balances);
    unreleased_.push_back(snapshot);
    release_snapshots();
  });
}

void Worker::release_snapshots() {
  while (!unreleased_.empty() && (outbox_.empty() || outbox_[0].txid > unreleased_[0].txid)) {
    const Snapshot snapshot = unreleased_.front();
    unreleased_.pop_front();
    process_.on_snapshot(snapshot);
  }
}

void Worker::trim(TxId through) {
  // Once asked for, it may happen even after the process has died.
  world_.clock.after(world_.delay(5 * world_.weather.slow_work),
                     [&world = world_, layout = process_.record().layout, slot = placement_.slot,
                      through] { clean_up(world, layout, slot, through); });
}

}  // namespace tine::simulator
