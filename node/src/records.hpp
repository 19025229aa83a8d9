#pragma once

#include <fmt/format.h>

#include <boost/describe/class.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/checksummed.hpp"
#include "tine/detail/value_codec.hpp"
#include "tine/error.hpp"
#include "tine/time.hpp"
#include "tine/txid.hpp"

// What nodes keep in ZooKeeper. Members and enumerators are stored by their order.
namespace tine::node {

/// One version of a job.
struct Release {
  std::uint32_t version = 1;
  /// The SHA-256 of its list of files.
  std::string manifest;
  std::string entry;
  std::vector<std::string> operands;
  std::vector<std::string> arguments;
  /// 0 if it follows from the arguments.
  std::uint64_t memory_limit = 0;
};
BOOST_DESCRIBE_STRUCT(Release, (), (version, manifest, entry, operands, arguments, memory_limit))

/// A process that should run. Its number is never used on another node.
struct Place {
  std::uint32_t number = 0;
  /// A node's id. Empty until one has room.
  std::string node;
};
BOOST_DESCRIBE_STRUCT(Place, (), (number, node))

/// A change that the leader is carrying out, and that any later leader finishes.
struct Request {
  std::string id;
  Time deadline;
  /// What a rebalance wants.
  std::uint32_t workers = 0;
  /// Why it is being undone.
  std::string failure;
};
BOOST_DESCRIBE_STRUCT(Request, (), (id, deadline, workers, failure))

/// Where a job's ledger stands.
struct Mark {
  TxId txid = 0;
  /// Of the states that it had committed. Empty if the ledger could not be read.
  std::optional<std::uint32_t> catalog;
  /// The build in force, which is 0 for Tine 0.1. While that is on trial, the one before it.
  std::uint64_t build = 0;
  std::optional<std::uint64_t> way_back;
  /// A rewind gives the job another birth, and takes it back to the txid `began`.
  std::uint64_t birth = 0;
  TxId began = 0;

  bool has_committed_since(const Mark& before) const {
    return txid > (birth == before.birth ? before.txid : began) && !way_back;
  }

  static constexpr std::size_t kMembersInFormat1 = 2;
};
BOOST_DESCRIBE_STRUCT(Mark, (), (txid, catalog, build, way_back, birth, began))

/// A submission goes from starting to running. An upgrade goes through rolling and proving, and
/// through unrolling to go back. If the two versions cannot run side by side, it goes through
/// swapping, starting and proving, and through the first two again to go back. A job is inactive
/// while it is starting, so a start that fails has committed nothing. A kill goes through stopping
/// to killed, where the job has no places, and from there a submission starts it again.
enum class Phase {
  starting,
  running,
  swapping,
  proving,
  rebalancing,
  deleting,
  stopping,
  killed,
  rolling,
  unrolling
};

struct JobRecord {
  std::string name;
  /// The name and a random part. It names the job's directories and its path in ZooKeeper.
  std::string id;
  Release release;
  /// What runs instead if `release` fails while it is on trial, which may outlast the request.
  std::optional<Release> fallback;
  /// From before the latest upgrade started.
  Mark mark;
  /// Why the latest upgrade failed, or empty.
  std::string note;
  std::uint32_t workers = 1;
  std::uint32_t standbys = 0;
  bool active = true;
  Phase phase = Phase::starting;
  /// The table's revision in which the phase began.
  std::uint64_t since = 0;
  /// Rises with each swap or roll. Only processes of the current run may be in `places`.
  std::uint32_t run = 1;
  std::vector<Place> places;
  std::uint32_t last_number = 0;
  Request request;
  /// The run that it was last submitted for.
  std::uint32_t submitted_run = 1;
  /// While it rolls: the processes of the run before, which have the `fallback`.
  std::vector<Place> retiring;

  static constexpr std::size_t kMembersInFormat1 = 15;

  bool is_ending() const { return phase >= Phase::deleting && phase <= Phase::killed; }
  void check_is_not_killed() const;
};
BOOST_DESCRIBE_STRUCT(JobRecord, (),
                      (name, id, release, fallback, mark, note, workers, standbys, active, phase,
                       since, run, places, last_number, request, submitted_run, retiring))

struct Outcome {
  std::string request;
  /// Empty if it succeeded.
  std::string failure;
};
BOOST_DESCRIBE_STRUCT(Outcome, (), (request, failure))

/// What should run. It is one value, changed by compare-and-set.
struct Table {
  /// Random, and the same for the life of the cluster.
  std::string cluster;
  std::uint64_t revision = 0;
  std::vector<JobRecord> jobs;
  /// Of the latest requests, for the nodes that wait to answer them.
  std::vector<Outcome> outcomes;

  JobRecord* find(std::string_view name);
  const JobRecord* find(std::string_view name) const;
  /// Throws, naming the jobs that there are.
  JobRecord& at(std::string_view name);
  const JobRecord& at(std::string_view name) const;

  /// How many places there are on a node, or on none if `node` is empty.
  std::uint32_t used(std::string_view node) const;
  void enter(JobRecord& job, Phase phase) const;
  /// Ends the job's request.
  void conclude(JobRecord& job, std::string failure);
};
BOOST_DESCRIBE_STRUCT(Table, (), (cluster, revision, jobs, outcomes))

enum class ProcessState { starting, running, restarting, stopping };

struct ProcessStatus {
  std::string job;
  std::uint32_t number = 0;
  std::uint32_t run = 0;
  ProcessState state = ProcessState::starting;
  /// 0 between two starts.
  std::uint32_t pid = 0;
  std::string address;
  /// Empty if that is not known.
  std::optional<bool> active;
  std::uint32_t restarts = 0;
  std::uint64_t resident_bytes = 0;
  std::string failure;
};
BOOST_DESCRIBE_STRUCT(ProcessStatus, (),
                      (job, number, run, state, pid, address, active, restarts, resident_bytes,
                       failure))

/// What does run on a node, for as long as its session lasts.
struct NodeStatus {
  std::string id;
  std::string address;
  std::uint32_t max_processes = 0;
  /// Of the table that it has acted on.
  std::uint64_t revision = 0;
  std::vector<ProcessStatus> processes;
};
BOOST_DESCRIBE_STRUCT(NodeStatus, (), (id, address, max_processes, revision, processes))

struct Overview {
  Table table;
  /// Of the table's value in ZooKeeper.
  std::int64_t version = 0;
  /// Those that are up, the leader first.
  std::vector<NodeStatus> nodes;

  /// These are null for what is not up.
  const NodeStatus* node(std::string_view id) const;
  const ProcessStatus* process(const JobRecord& job, const Place& place) const;

  /// Why not every process of the job answers, or empty.
  std::string trouble(const JobRecord& job) const;
  /// Where the job can be asked, best first for a caller on the node `near`.
  std::vector<std::string> addresses(const JobRecord& job, std::string_view near) const;
};

inline Time wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

/// The first byte of all that a node stores.
inline constexpr char kNodeFormat = 2;

template <class T>
std::string stored(const T& value) {
  return detail::with_checksum(kNodeFormat + detail::encoded(value));
}

template <class T>
T restored(std::string_view bytes, std::string_view place) {
  const auto sound = detail::without_checksum(bytes);
  if (!sound) throw Error(fmt::format("{} is damaged: it fails its checksum", place));
  const auto format = static_cast<std::uint8_t>(sound->empty() ? 0 : sound->front());
  if (format == 0 || format > kNodeFormat) {
    throw Error(fmt::format("{} has a newer format; run the newer Tine that wrote it", place));
  }
  try {
    return detail::decoded<T>(sound->substr(1), format);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {}: {}", place, error.what()));
  }
}

}  // namespace tine::node
