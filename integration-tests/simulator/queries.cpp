#include "queries.hpp"

#include "process.hpp"

namespace tine::simulator {
namespace {

constexpr Millis kDeadline = 500;
constexpr Millis kRetryPause = 30;

/// Its events run on the timers of the process that was asked, and so end with it.
struct Asking : std::enable_shared_from_this<Asking> {
  World& world;
  Process& process;
  Query query;
  std::function<void()> answered;
  Millis deadline = world.clock.now() + kDeadline;
  /// The ledger's txid when it began.
  TxId floor = world.record.entry.txid;

  // Of the present try.
  TxId txid = 0;
  Layout layout;
  std::vector<Seat> seats;
  Balances balances{};

  Asking(World& in, Process& asked, Query what, std::function<void()> then)
      : world(in), process(asked), query(what), answered(std::move(then)) {}

  void begin() {
    const ClusterRecord& record = process.record();
    Offsets offsets{};
    std::ranges::transform(record.entry.progress.partitions, offsets.begin(),
                           [](const PartitionProgress& one) { return one.position.offset; });
    if (!process.is_in_force() || record.seats.empty() || record.entry.txid < floor) return retry();
    if (!std::ranges::equal(offsets, query.written, std::greater_equal())) {
      world.saw(Seen::query_waited_for_offset);
      return retry();
    }
    txid = record.entry.txid;
    layout = record.layout;
    seats = record.seats;
    balances = {};
    read(0);
  }

  void read(WorkerId slot) {
    if (slot == seats.size()) {
      world.model.on_answered(query, txid, balances);
      world.saw(Seen::query_answered);
      if (answered) answered();
      return;
    }
    process.timers().after(world.delay(world.weather.late_message),
                           [self = shared_from_this(), slot] {
                             const Balances* view = self->view_of(slot);
                             if (view == nullptr) {
                               self->world.saw(Seen::query_retried);
                               return self->retry();
                             }
                             for (std::uint32_t key = 0; key < kKeys; ++key)
                               self->balances[key] += (*view)[key];
                             self->read(slot + 1);
                           });
  }

  const Balances* view_of(WorkerId slot) {
    const Machine& peer = world.machine_at(seats[slot].address);
    if (!peer.process || peer.paused_until > world.clock.now()) return nullptr;
    const Worker* worker = peer.process->worker();
    return worker ? worker->view(layout.placement(slot), txid) : nullptr;
  }

  void retry() {
    if (world.clock.now() >= deadline) return;
    process.timers().after(kRetryPause, [self = shared_from_this()] { self->begin(); });
  }
};

}  // namespace

void ask(World& world, Machine& machine, const Offsets& written, std::function<void()> answered) {
  if (!machine.process || !world.serves(machine.process->id())) return;
  const auto asking = std::make_shared<Asking>(
      world, *machine.process, Query{world.model.highest_answer(), written}, std::move(answered));
  machine.process->timers().after(world.delay(), [asking] { asking->begin(); });
}

}  // namespace tine::simulator
