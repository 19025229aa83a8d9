#include "worker.hpp"

#include <utility>

#include "process.hpp"
#include "tine/error.hpp"

namespace tine::simulator {
namespace {

constexpr std::size_t kKeptViews = 3;
constexpr std::size_t kMaxOutbox = 6;

}  // namespace

Worker::Worker(World& world, Machine& machine, Process& process, WorkerId slot)
    : WorkerLogic(process.work_wanted),
      world_(world),
      machine_(machine),
      process_(process),
      placement_(process.record().layout.placement(slot)),
      seat_(process.record().seats[slot]),
      timers_(world.clock, machine.paused_until),
      log_(open_log(world, slot)) {
  const ClusterRecord& record = process.record();
  unless_replaced([&] {
    roll_forward(*this, load(), record.entry.txid, record.layout.delivered(slot));
    cached_ = balances_;
  });
}

TxId Worker::load() {
  const ClusterRecord& record = process_.record();
  std::optional<Disk>& disk = machine_.disk;
  for (std::optional<Disk>* copy : {&machine_.copies[placement_.slot], &machine_.next_copy}) {
    if (!*copy || !record.layout.goes_on_from(placement_.slot, (*copy)->state) ||
        (*copy)->state.txid > record.entry.txid) {
      continue;
    }
    world_.saw(Seen::copy_adopted);
    disk = std::exchange(*copy, std::nullopt);
  }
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
  balances_ = disk->balances;
  return disk->state.txid;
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

void Worker::on_input() {
  timers_.after(1, [this] {
    work_wanted_ = true;
    process_.turn();
  });
}

bool Worker::advance() {
  bool worked = false;
  if (!replaced_) unless_replaced([&] { worked = WorkerLogic::advance(); });
  return worked;
}

bool Worker::has_room() const { return WorkerLogic::has_room() && outbox_.size() < kMaxOutbox; }

void Worker::send(ToCoordinator message) {
  std::visit([&](auto& one) { process_.tell_leader(std::move(one)); }, message);
}

void Worker::process(Cut next) {
  batch_ = {std::move(next)};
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
  if (!report.caught_up || cut.from.partitions.size() < world_.input.size()) work_wanted_ = true;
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

  Balances balances = cached_;
  timers_.after(world_.delay(world_.weather.slow_work),
                [this, delta = book(batch_->cut.txid, std::move(legs), balances)] {
                  on_processed(delta, std::exchange(batch_, std::nullopt)->report);
                  process_.turn();
                });
}

void Worker::fail_batch(Failure failure) {
  batch_->ending = true;
  timers_.after(world_.delay(5 * world_.weather.slow_work), [this, why = std::move(failure)] {
    batch_.reset();
    on_failed(why);
    process_.turn();
  });
}

void Worker::cancel() {
  world_.saw(Seen::batch_cancelled);
  if (!batch_->ending) fail_batch({});
}

void Worker::write(Epoch epoch, const Delta& delta) {
  apply_changes(delta, cached_);
  unwritten_.emplace_back(epoch, delta);
  if (unwritten_.size() == 1) write_next();
}

void Worker::write_next() {
  timers_.after(world_.delay(world_.weather.slow_work), [this] {
    const auto [epoch, delta] = unwritten_.front();
    unwritten_.pop_front();
    if (!unwritten_.empty()) write_next();
    if (!is_current(epoch)) return;
    world_.trace("member {} logs txid {} of epoch {}", seat_.member, delta.txid, epoch);
    if (!world_.holds_seat(placement_.slot, seat_)) world_.saw(Seen::zombie_appended);
    try {
      log_.append(epoch, delta);
      world_.model.on_logged(epoch, placement_.slot, delta);
      on_written(epoch, delta.txid);
    } catch (const Retry& retry) {
      on_write_failed(epoch, delta.txid, retry.what());
    }
    process_.turn();
  });
}

void Worker::replay(TxId after, TxId through, const std::function<void(Delta)>& visit) {
  if (!views_.empty() && after < through) world_.saw(Seen::rolled_forward);
  simulator::replay(world_, process_.record(), placement_.slot, after, through, visit);
}

void Worker::committed(LedgerEntry /*entry*/) {
  open_view();
  if (world_.random.percent(world_.settings.checkpoints)) checkpoint_now();
}

void Worker::recovered(LedgerEntry /*entry*/, bool /*dropped*/) {
  cached_ = balances_;
  open_view();
}

void Worker::open_view() {
  world_.trace("member {} reveals txid {}", seat_.member, revealed());
  world_.model.check_state("a worker", placement_, revealed(), balances_);
  views_.emplace_back(revealed(), balances_);
  if (views_.size() > kKeptViews) views_.pop_front();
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
  process_.turn();
}

void Worker::checkpoint_now() {
  if (std::exchange(checkpointed_, revealed()) == revealed()) return;
  machine_.disk = {{placement_, revealed()}, balances_};
  const Snapshot snapshot = snapshot_at(revealed());
  const Millis now = world_.clock.now();
  if (world_.store_away_until > now) world_.saw(Seen::store_away);
  snapshots_busy_until_ = std::max({snapshots_busy_until_, world_.store_away_until,
                                    now + world_.delay(5 * world_.weather.slow_work)});
  timers_.after(snapshots_busy_until_ - now, [this, snapshot, balances = balances_] {
    world_.trace("member {} has a snapshot at txid {}", seat_.member, snapshot.txid);
    world_.snapshots.emplace_back(snapshot, balances);
    watch_checkpoint(snapshot.txid);
    process_.turn();
  });
}

void Worker::release(TxId checkpoint) { process_.member().on_snapshot(snapshot_at(checkpoint)); }

void Worker::trim(TxId through) {
  // Once asked for, it may happen even after the process has died.
  world_.clock.after(world_.delay(5 * world_.weather.slow_work),
                     [&world = world_, layout = process_.record().layout, slot = placement_.slot,
                      through] { clean_up(world, layout, slot, through); });
}

}  // namespace tine::simulator
