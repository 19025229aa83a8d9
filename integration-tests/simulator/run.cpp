#include "run.hpp"

#include "process.hpp"
#include "queries.hpp"

namespace tine::simulator {
namespace {

using namespace std::chrono_literals;

constexpr Millis kPatience = 20'000;

class Run {
 public:
  Run(std::uint64_t seed, Tally& tally, bool trace) : world_(seed, tally, trace) {}

  void play() {
    // A few runs do nothing but fail batches, for long enough to fill the ledger's history.
    const bool marathon = random_.below(250) == 0;
    set_up(marathon);
    storm(marathon);
    calm();
    check_recovery(world_);
  }

 private:
  /// Each kind of fault is left out of many runs, so that it cannot mask the others.
  std::uint32_t sometimes(std::uint32_t most) {
    return random_.percent(50) ? random_.between(1, most) : 0;
  }
  Machine& any_machine() { return world_.machines[random_.below(world_.machines.size())]; }
  std::uint32_t any_workers() {
    return random_.between(1, std::min<std::size_t>(kMaxWorkers, world_.machines.size()));
  }

  void set_up(bool marathon) {
    world_.machines.resize(marathon ? 2 : random_.between(2, kMaxMachines));
    std::uint32_t number = 0;
    for (Machine& machine : world_.machines) machine.number = number++;
    world_.record.layout.snapshots.resize(any_workers());
    world_.input.resize(random_.between(1, kMaxPartitions));
    world_.settings = {
        .coordinator = {.max_pending = random_.between(1, 3),
                        .batch_timeout = Duration(random_.between(100, 500)),
                        .back_off = marathon ? 0ms : 10ms,
                        .max_back_off = marathon ? 0ms : 200ms,
                        .first_records = random_.between(1, 4),
                        .until_caught_up = !marathon && random_.percent(20),
                        .close_windows = random_.percent(50)},
        .frame_bytes = random_.between(6, 60),
        .checkpoints = marathon ? 0 : sometimes(50),
        .largest_batch = !marathon && random_.percent(20) ? random_.between(1, 3) : 1000};
    if (marathon) {
      world_.weather.failed_batch = 40;
      return;
    }
    poison_ = sometimes(5);
    upgrades_ = random_.percent(50);
    world_.weather = {.lost_message = sometimes(3),
                      .late_message = sometimes(5),
                      .repeated_message = sometimes(10),
                      .late_notice = sometimes(50),
                      .lost_reply = sometimes(15),
                      .failed_append = sometimes(10),
                      .failed_batch = sometimes(10),
                      .slow_work = sometimes(8),
                      .rivals = random_.percent(25)};
  }

  void storm(bool marathon) {
    const std::uint32_t faults = marathon ? 0 : random_.between(0, 25);
    const Millis end = marathon ? 40'000 : random_.between(1000, 5000);
    start_all();
    while (world_.clock.now() < end) {
      world_.clock.run_for(random_.between(1, 60));
      if (random_.percent(marathon ? 100 : 40)) feed();
      if (random_.percent(10)) ask(world_, any_machine(), random_.percent(50) ? ends() : Offsets{});
      if (random_.percent(faults)) strike();
      // The scheduler starts again whatever has died or ended.
      if (random_.percent(40)) world_.start(any_machine());
    }
  }

  void start_all() {
    for (Machine& machine : world_.machines) world_.start(machine);
  }

  void feed() {
    if (world_.input.size() < kMaxPartitions && random_.percent(2)) world_.input.emplace_back();
    for (std::uint32_t count = random_.between(1, 4); count > 0; --count) {
      const std::uint32_t from = random_.below(kKeys);
      const std::uint32_t to = (from + random_.between(1, kKeys - 1)) % kKeys;
      const Transfer record{from, to, random_.percent(poison_)};
      world_.input[random_.below(world_.input.size())].push_back(record);
    }
    for (Machine& machine : world_.machines) {
      if (machine.process && machine.process->worker()) machine.process->worker()->on_input();
    }
  }

  Offsets ends() const {
    Offsets offsets{};
    std::ranges::transform(world_.input, offsets.begin(), std::ranges::ssize);
    return offsets;
  }

  void strike() {
    const std::uint32_t kind = random_.below(100);
    if (kind < 25) return crash();
    if (kind < 50) return world_.pause(victim());
    if (kind < 60) return cut_off();
    if (kind < 64) {
      world_.store_away_until = world_.clock.now() + world_.delay(100);
    } else if (kind < 70) {
      world_.sink_away_until = world_.clock.now() + world_.delay(100);
    } else if (kind < 72) {
      Machine& machine = any_machine();
      if (machine.process) machine.process->receive(&Process::break_sink);
    } else if (kind < 84 && upgrades_) {
      deploy();
    } else {
      rescale(any_workers());
      if (!random_.percent(50)) return;
      world_.clock.run_for(random_.between(1, 40));
      random_.percent(70) ? crash() : world_.pause(victim());
    }
  }

  /// Starts the newest build on some machines, and now and then there is a newer one.
  void deploy() {
    if (random_.percent(40)) ++newest_build_;
    for (Machine& machine : world_.machines) {
      if (machine.build != newest_build_ && random_.percent(50)) restart(machine);
    }
  }

  void restart(Machine& machine) {
    machine.build = newest_build_;
    world_.stop(machine, 0);
    world_.start(machine);
  }

  /// The leader's, more often than any other.
  Machine& victim() {
    if (world_.members.empty() || random_.percent(70)) return any_machine();
    return world_.machine_at(world_.members.front().address);
  }

  void crash() {
    Machine& machine = victim();
    if (!machine.process) return;
    if (world_.record.draining && !world_.record.ending) world_.saw(Seen::crash_while_draining);
    // Its port refuses connections, which another may notice before its session ends.
    world_.stop(machine,
                world_.strikes(30, Seen::evicted) ? 0 : random_.between(0, kSessionTimeout));
    if (machine.disk && world_.strikes(40, Seen::disk_lost)) machine.disk.reset();
  }

  /// From the ledger alone, so that it works on as a zombie.
  void cut_off() {
    const Machine& machine = victim();
    if (!machine.process) return;
    world_.saw(Seen::session_lost);
    world_.expire(machine.process->id());
  }

  void rescale(std::uint32_t workers) {
    Machine& machine = any_machine();
    if (!machine.process) return;
    world_.trace("a client asks for {} workers", workers);
    machine.process->receive([workers](Process& process) {
      process.tell_leader(RescaleWanted{process.record().layout.number, workers});
    });
  }

  void calm() {
    world_.trace("the faults stop");
    world_.weather = {};
    for (Machine& machine : world_.machines) {
      if (machine.build != newest_build_) restart(machine);
    }
    // A leader is not told of a rival's write, and may have no cause to write and find out.
    if (world_.usurped && !world_.members.empty()) world_.expire(world_.members.front().id);

    if (world_.settings.coordinator.until_caught_up) {
      await("every member to end", [&] { return has_ended(); });
      require(world_.model.all_published(), "the run ended before the sinks had all output");
      return;
    }
    const auto running = [&](auto condition) {
      return [this, condition] {
        start_all();
        return condition();
      };
    };
    if (random_.percent(20)) {
      const std::uint32_t workers = any_workers();
      await("a rescale", running([&] {
              if (world_.record.layout.workers() == workers) return true;
              rescale(workers);
              return false;
            }));
    }
    await("all input to commit", running([&] { return world_.model.all_committed(); }));
    await("all output to reach the sink", running([&] { return world_.model.all_published(); }));
    await("a query to be answered", running([&] {
            ask(world_, any_machine(), ends(), [this] { answered_ = true; });
            return answered_;
          }));
  }

  /// A process that joins too late to be told of an ending begins another run, and needs company.
  bool has_ended() {
    const ClusterRecord& record = world_.record;
    bool any = false;
    for (const Machine& machine : world_.machines) {
      if (!machine.process) continue;
      if (record.ends(machine.process->id())) return false;
      any = true;
    }
    if (!any && record.ending && !record.ending->failure && world_.model.all_committed())
      return true;
    start_all();
    return false;
  }

  void await(std::string_view what, const std::function<bool()>& condition) {
    const Millis deadline = world_.clock.now() + kPatience;
    while (!condition()) {
      require(world_.clock.now() < deadline, "with no more faults, it waited in vain for {}", what);
      world_.clock.run_for(100);
    }
  }

  World world_;
  Random& random_ = world_.random;
  std::uint32_t poison_ = 0;
  bool upgrades_ = false;
  BuildId newest_build_ = 0;
  bool answered_ = false;
};

}  // namespace

void run(std::uint64_t seed, Tally& tally, bool trace) { Run(seed, tally, trace).play(); }

}  // namespace tine::simulator
