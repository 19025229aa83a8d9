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

struct Layout {
  std::uint32_t number = 1;
  /// Executor threads in each worker. 0 until its slots are first filled.
  std::uint32_t threads = 0;
  /// The last txid of the layout before.
  TxId since = 0;
  /// That layout's snapshots at `since`, until every slot has two of its own.
  std::vector<Snapshot> origin;
  /// By slot: at most two, the older first.
  std::vector<std::vector<Snapshot>> snapshots;

  std::uint32_t workers() const { return static_cast<std::uint32_t>(snapshots.size()); }
  Placement placement(WorkerId slot) const { return {number, slot, workers()}; }

  /// The slot's log is whole after this txid.
  TxId logged_after(WorkerId slot) const {
    return snapshots[slot].size() < 2 ? since : snapshots[slot].front().txid;
  }
  /// The slot's sinks have all their output through this txid.
  TxId delivered(WorkerId slot) const {
    return snapshots[slot].empty() ? since : snapshots[slot].back().txid;
  }

  BOOST_DESCRIBE_CLASS(Layout, (), (number, threads, since, origin, snapshots), (), ())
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

  std::optional<WorkerId> slot_of(MemberId member) const;
  bool ends(MemberId member) const;

  BOOST_DESCRIBE_CLASS(ClusterRecord, (),
                       (serial, entry, history, layout, coordinator, seats, draining, ending,
                        paused_for),
                       (), ())
};

/// What a worker's own disk holds.
struct DiskState {
  Placement placement;
  TxId txid = 0;

  BOOST_DESCRIBE_CLASS(DiskState, (), (placement, txid), (), ())
};

/// Whether the slot's state can be had from this disk and the log. Throws Error if the disk is
/// ahead of the ledger.
bool can_reuse(const ClusterRecord& record, WorkerId slot, const std::optional<DiskState>& disk);

/// Snapshots at one txid that together hold a slot's shards. There are none before the first.
struct RestorePoint {
  TxId txid = 0;
  std::vector<Snapshot> snapshots;
};

/// Those from which the log can bring the slot up to date, the best first.
std::vector<RestorePoint> restore_points(const Layout& layout, WorkerId slot);

/// Whether nobody will ever restore from it.
bool is_obsolete(const Layout& layout, const Snapshot& snapshot);

}  // namespace tine::detail
