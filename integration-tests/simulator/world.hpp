#pragma once

#include <deque>

#include "clock.hpp"
#include "model.hpp"
#include "random.hpp"
#include "seen.hpp"
#include "tine/detail/cluster_messages.hpp"
#include "tine/detail/coordinator.hpp"

namespace tine::simulator {

class Process;

inline constexpr Millis kSessionTimeout = 300;
/// The most that a fault delays anything. It outlasts both the session and the batch timeout.
inline constexpr Millis kVeryLate = 800;
inline constexpr std::uint32_t kMaxMachines = 5;

/// How likely each fault is at each chance, in percent.
struct Weather {
  std::uint32_t lost_message = 0;
  std::uint32_t late_message = 0;
  std::uint32_t repeated_message = 0;
  std::uint32_t late_notice = 0;
  std::uint32_t lost_reply = 0;
  std::uint32_t failed_append = 0;
  std::uint32_t failed_batch = 0;
  /// Batches, appends, snapshots and trims.
  std::uint32_t slow_work = 0;
  /// The ledger serves sessions that have expired. ZooKeeper does not, but safety may not rest on
  /// there being one leader.
  bool rivals = false;
};

struct Settings {
  CoordinatorOptions coordinator;
  std::size_t frame_bytes = 0;
  /// The chance that a commit is followed by a checkpoint that nobody asked for.
  std::uint32_t checkpoints = 0;
  /// A worker that reads more records has a delta too large to log.
  std::size_t largest_batch = 0;
};

struct Disk {
  DiskState state;
  Balances balances;
};

struct Machine {
  std::uint32_t number = 0;
  Millis paused_until = 0;
  /// What its next process runs.
  BuildId build = 0;
  std::optional<Disk> disk;
  /// By slot, a standby's copies, and one of a slot of the next layout.
  std::array<std::optional<Disk>, kMaxWorkers> copies;
  std::optional<Disk> next_copy;
  std::unique_ptr<Process> process;
  /// By receiver, when its last message that was not late arrives.
  std::array<Millis, kMaxMachines> arrivals{};
};

/// All that is outside the processes of the job.
struct World {
  World(std::uint64_t seed, Tally& total, bool traced);
  ~World();

  template <class... Args>
  void trace(fmt::format_string<const Args&...> text, const Args&... args) const {
    if (tracing) fmt::print("{:6} {}\n", clock.now(), fmt::format(text, args...));
  }
  void saw(Seen what);
  /// Whether a fault with this chance happens now.
  bool strikes(std::uint32_t chance, Seen what);
  /// How long one step takes: a few ms, or with this chance far longer.
  Millis delay(std::uint32_t late_chance = 0);

  // The machines and the network.
  Machine& machine_at(const std::string& address) { return machines.at(address.at(0) - '0'); }
  void start(Machine& machine);
  /// Ends its process, if any. The session lasts for `lingering`.
  void stop(Machine& machine, Millis lingering);
  /// Freezes its process, often for longer than the session lasts.
  void pause(Machine& machine);
  /// To whichever process is at the address when it arrives.
  void send(Machine& from, const std::string& address, std::function<void(Process&)> arrive);

  // The ledger and its list of members.
  Candidate join(const Machine& machine);
  /// Does nothing if its session is over.
  void enrol(const Candidate& member);
  void expire(MemberId session);
  bool is_member(MemberId session) const;
  bool serves(MemberId session) const { return weather.rivals || is_member(session); }
  std::optional<Registry::Version> write(MemberId session, const ClusterRecord& next,
                                         Registry::Version expected);
  bool holds_seat(WorkerId slot, const Seat& seat) const;

  Random random;
  Tally& tally;
  bool tracing;
  Clock clock;
  Weather weather;
  Settings settings;
  Input input;
  Model model{input};

  ClusterRecord record;
  Registry::Version version = 0;
  std::vector<Candidate> members;
  MemberId last_member = 0;
  std::map<MemberId, BuildId> builds;
  /// The last write came from a session that had expired.
  bool usurped = false;

  std::array<std::deque<std::pair<TxId, std::string>>, kMaxWorkers> logs;
  std::vector<std::pair<Snapshot, Balances>> snapshots;
  std::array<TxId, kMaxWorkers> sink_cursors{};
  Millis sink_away_until = 0;
  Millis store_away_until = 0;

  /// Its size is fixed before the first process starts.
  std::vector<Machine> machines;

 private:
  void note_write(const ClusterRecord& before);
  void notify();
};

}  // namespace tine::simulator
