#include "storage.hpp"

#include "tine/detail/origin_log.hpp"
#include "tine/error.hpp"

namespace tine::simulator {
namespace {

class Frames final : public FrameLog {
 public:
  Frames(World& world, WorkerId slot) : world_(world), log_(world.logs[slot]) {}

  void append(TxId txid, std::span<const std::string> frames) override {
    if (frames.size() > 1) world_.saw(Seen::delta_in_frames);
    if (!world_.random.percent(world_.weather.failed_append)) return land(log_, txid, frames);

    const auto some = frames.first(world_.random.between(1, frames.size()));
    const auto land_late = [&] {
      world_.clock.after(world_.delay(100),
                         [&log = log_, txid, copy = std::vector(some.begin(), some.end())] {
                           land(log, txid, copy);
                         });
    };
    switch (world_.random.below(4)) {
      case 0:
        // The client tried again by itself, and both tries landed, in either order.
        world_.saw(Seen::append_landed_twice);
        world_.random.percent(50) ? land(log_, txid, some) : land_late();
        return land(log_, txid, frames);
      case 1:
        world_.saw(Seen::append_landed_unanswered);
        land(log_, txid, some);
        break;
      case 2:
        world_.saw(Seen::append_landed_late);
        land_late();
        break;
      default:
        world_.saw(Seen::append_lost);
    }
    throw Retry("the log did not answer");
  }

  void scan(TxId from, const std::function<bool(std::string_view)>& visit) override {
    for (auto frame = first_from(from); frame != log_.end() && visit(frame->second);) ++frame;
  }

  void trim(TxId through) override {
    const auto kept = first_from(through + 1);
    if (kept != log_.begin()) world_.saw(Seen::log_trimmed);
    log_.erase(log_.begin(), kept);
  }

 private:
  using Log = decltype(World::logs)::value_type;

  static void land(Log& log, TxId txid, std::span<const std::string> frames) {
    for (const std::string& frame : frames) log.emplace_back(txid, frame);
  }
  Log::iterator first_from(TxId txid) {
    return std::ranges::find_if(log_, [&](const auto& frame) { return frame.first >= txid; });
  }

  World& world_;
  Log& log_;
};

void check_slot(World& world, const ClusterRecord& record, WorkerId slot) {
  const Placement placement = record.layout.placement(slot);
  for (const RestorePoint& point : restore_points(record.layout, slot)) {
    try {
      Balances balances = restore(world, point, placement);
      replay(world, record, slot, point.txid, record.entry.txid,
             [&](const Delta& delta) { apply_changes(delta, balances); });
      world.model.check_state("a recovery", placement, record.entry.txid, balances);
    } catch (const Error& error) {
      require(false, "slot {} of layout {} could not recover from txid {}: {}", slot,
              placement.layout, point.txid, error.what());
    }
  }
}

}  // namespace

void replay(World& world, const ClusterRecord& record, WorkerId slot, TxId after, TxId through,
            const std::function<void(Delta)>& visit) {
  if (after < record.layout.since) world.saw(Seen::origin_replayed);
  const auto open = [&](WorkerId one) { return open_log(world, one); };
  after = OriginLog(kKeys, open, select_changes, 4 * world.settings.frame_bytes)
              .replay(record, slot, after, visit);
  SlotLog log = open(slot);
  log.follow(record.history);
  log.replay(after, through, visit);
}

SlotLog open_log(World& world, WorkerId slot) {
  return {slot, std::make_unique<Frames>(world, slot), world.settings.frame_bytes};
}

Balances restore(const World& world, const RestorePoint& point, const Placement& placement) {
  Balances all{};
  for (const Snapshot& snapshot : point.snapshots) {
    const auto found = std::ranges::find_if(
        world.snapshots, [&](const auto& stored) { return stored.first == snapshot; });
    if (found == world.snapshots.end()) throw Error("a snapshot is gone");
    for (std::uint32_t key = 0; key < kKeys; ++key) all[key] += found->second[key];
  }
  return share_of(all, placement);
}

void clean_up(World& world, const Layout& layout, WorkerId slot, TxId through) {
  world.trace("slot {} is trimmed through txid {}", slot, through);
  const std::size_t frames = world.logs[slot].size();
  open_log(world, slot).trim(through);
  if (world.logs[slot].size() < frames) check_recovery(world);

  const auto obsolete = [&](const auto& stored) { return is_obsolete(layout, stored.first); };
  if (std::erase_if(world.snapshots, obsolete) == 0) return;
  world.saw(Seen::snapshot_deleted);
  check_recovery(world);
}

void check_recovery(World& world) {
  ClusterRecord record = world.record;
  for (WorkerId slot = 0; slot < record.layout.workers(); ++slot) check_slot(world, record, slot);
  if (!record.layout.next || record.layout.next->origin.empty()) return;
  record.layout = rescaled(record);
  for (WorkerId slot = 0; slot < record.layout.workers(); ++slot) check_slot(world, record, slot);
}

}  // namespace tine::simulator
