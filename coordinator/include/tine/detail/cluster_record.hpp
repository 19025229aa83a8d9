#pragma once

#include <optional>

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/messages.hpp"
#include "tine/detail/placement.hpp"

// What a cluster keeps in its ledger, and what follows from that for each worker.
namespace tine::detail {

/// One slot's state at a txid through which its sinks have all their output.
struct Snapshot {
  std::uint32_t layout = 0;
  WorkerId slot = 0;
  TxId txid = 0;
  /// That in which its writer took the slot, so that a former owner writes elsewhere.
  Epoch epoch = 0;

  bool operator==(const Snapshot&) const = default;
  BOOST_DESCRIBE_CLASS(Snapshot, (), (layout, slot, txid, epoch), (), ())
};

/// What a worker's own disk holds.
struct DiskState {
  Placement placement;
  TxId txid = 0;

  bool operator==(const DiskState&) const = default;
  BOOST_DESCRIBE_CLASS(DiskState, (), (placement, txid), (), ())
};

/// A rescale that is being prepared while the job runs.
struct NextLayout {
  std::uint32_t workers = 0;
  /// By new slot, the member that makes a copy of it.
  std::vector<MemberId> owners;
  /// By present slot, the snapshot that those copies start from. Empty until every slot has one.
  std::vector<Snapshot> origin;

  std::optional<WorkerId> slot_of(MemberId member) const;

  bool operator==(const NextLayout&) const = default;
  BOOST_DESCRIBE_CLASS(NextLayout, (), (workers, owners, origin), (), ())
};

struct Layout {
  std::uint32_t number = 1;
  /// Executor threads in each worker. 0 until its slots are first filled by the build in force.
  std::uint32_t threads = 0;
  /// The last txid of the layout before.
  TxId since = 0;
  /// A snapshot of each slot of that layout, until every slot has two of its own. The former slots'
  /// logs go on from them to `since`.
  std::vector<Snapshot> origin;
  /// By slot: at most two, the older first.
  std::vector<std::vector<Snapshot>> snapshots;
  /// Every slot's sinks have all their output through this txid.
  TxId drained = 0;
  /// Each slot is to have a snapshot from this txid on, and checks all that it shares with others.
  std::optional<TxId> renew_from;
  std::optional<NextLayout> next;

  std::uint32_t workers() const { return static_cast<std::uint32_t>(snapshots.size()); }
  Placement placement(WorkerId slot) const { return {number, slot, workers()}; }

  /// The logs can bring the slot up to date from this txid or a later one.
  TxId logged_after(WorkerId slot) const;
  bool goes_on_from(WorkerId slot, const DiskState& disk) const;
  /// Nobody will read the slot's log through this txid.
  TxId unneeded_through(WorkerId slot) const;
  /// The slot's sinks have all their output through this txid.
  TxId delivered(WorkerId slot) const;
  bool has_snapshot(WorkerId slot, TxId from) const;
  /// Whether it is in the origin of this layout or of the next.
  bool starts_from(const Snapshot& snapshot) const;

  static constexpr std::size_t kMembersInFormat1 = 5;
  bool operator==(const Layout&) const = default;
  BOOST_DESCRIBE_CLASS(Layout, (),
                       (number, threads, since, origin, snapshots, drained, renew_from, next), (),
                       ())
};

/// A hash of an executable, its plan, and the flags that its processes must share. It is 0 for Tine
/// 0.1.
using BuildId = std::uint64_t;

struct Builds {
  /// A build is on trial until its first commit, not counting those of a migration. If it loses its
  /// members before then, the job goes back, and the switch is `undone`.
  enum class Stage { settled, on_trial, undone };

  /// The build in force. Only its members take slots.
  BuildId current = 0;
  BuildId former = 0;
  Stage stage = Stage::settled;

  BOOST_DESCRIBE_CLASS(Builds, (), (current, former, stage), (), ())
};

/// A member and where it listens.
struct Seat {
  MemberId member = 0;
  std::string address;
  /// The epoch from which it has held its slot without a break.
  Epoch since = 0;

  BOOST_DESCRIBE_CLASS(Seat, (), (member, address, since), (), ())
};

/// By first txid, the epoch that decided each run of txids.
using History = std::map<TxId, Epoch>;

/// The run is over for these members.
struct Ending {
  std::vector<MemberId> members;
  std::optional<Failure> failure;

  BOOST_DESCRIBE_CLASS(Ending, (), (members, failure), (), ())
};

/// The ledger's one value. Only a coordinator changes it, by compare-and-set.
struct ClusterRecord {
  /// Rises with each write.
  std::uint64_t serial = 0;
  LedgerEntry entry;
  History history;
  Layout layout;
  Seat coordinator;
  /// By slot. They do not change within an epoch.
  std::vector<Seat> seats;
  /// This epoch cuts no more batches, and wants a snapshot of each slot at its last txid.
  bool draining = false;
  std::optional<Ending> ending;
  /// Each Candidate::inactive that has taken effect: while it stands, nothing more commits.
  std::map<MemberId, std::uint64_t> paused_for;
  /// This epoch cuts no more batches, and another layout or build follows once the sinks have all
  /// its output.
  bool handing_over = false;
  Builds builds;
  /// That of the job's catalog. They differ only while a rewind replaces the two.
  std::uint64_t birth = 0;

  std::optional<WorkerId> slot_of(MemberId member) const;
  bool ends(MemberId member) const;

  static constexpr std::size_t kMembersInFormat1 = 9;
  BOOST_DESCRIBE_CLASS(ClusterRecord, (),
                       (serial, entry, history, layout, coordinator, seats, draining, ending,
                        paused_for, handing_over, builds, birth),
                       (), ())
};

/// The next layout, as it would be if it began after the record's txid.
Layout rescaled(const ClusterRecord& record);

/// Whether the slot's state can be had from this disk and the log. Throws Error if the disk is
/// ahead of the ledger.
bool can_reuse(const ClusterRecord& record, WorkerId slot, const std::optional<DiskState>& disk);

/// Snapshots that together hold a slot's shards. There are none before the first.
struct RestorePoint {
  /// That of the earliest.
  TxId txid = 0;
  std::vector<Snapshot> snapshots;
};

/// Those from which the log can bring the slot up to date, the best first.
std::vector<RestorePoint> restore_points(const Layout& layout, WorkerId slot);

/// Whether nobody will ever restore from it.
bool is_obsolete(const Layout& layout, const Snapshot& snapshot);

}  // namespace tine::detail
