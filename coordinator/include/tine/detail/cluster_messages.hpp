#pragma once

#include "tine/detail/cluster_record.hpp"

// What the processes of a cluster say to each other. Any message may be lost, late or repeated.
namespace tine::detail {

/// The coordinator sends the record after each write, and now and then. It stands for Reset and
/// Decided.
using ToMember = std::variant<ClusterRecord, Cut, Prepare>;

struct SnapshotTaken {
  Epoch epoch = 0;
  Snapshot snapshot;

  BOOST_DESCRIBE_CLASS(SnapshotTaken, (), (epoch, snapshot), (), ())
};

/// A snapshot of this layout that is at `txid` or later cannot be restored.
struct SnapshotDamaged {
  std::uint32_t layout = 0;
  TxId txid = 0;

  BOOST_DESCRIBE_CLASS(SnapshotDamaged, (), (layout, txid), (), ())
};

/// The worker's sinks have all their output through the txid at which the epoch is handing over.
struct Delivered {
  Epoch epoch = 0;

  BOOST_DESCRIBE_CLASS(Delivered, (), (epoch), (), ())
};

struct RescaleWanted {
  /// The layout to replace.
  std::uint32_t layout = 0;
  /// 0 calls off the rescale that is being prepared.
  std::uint32_t workers = 0;

  BOOST_DESCRIBE_CLASS(RescaleWanted, (), (layout, workers), (), ())
};

using ToLeader = std::variant<Ready, Processed, Prepared, Failed, SnapshotTaken, RescaleWanted,
                              SnapshotDamaged, Delivered>;

/// What a process says of itself in the list of members.
struct Candidate {
  MemberId id = 0;
  std::string address;
  std::uint32_t threads = 1;
  /// As it joined.
  std::optional<DiskState> disk;
  /// 0 while it is active. Otherwise it counts the times that it was deactivated.
  std::uint64_t inactive = 0;
  BuildId build = 0;
  /// The Catalog::version of its plan's states.
  std::uint32_t catalog = 0;
  /// Its build has been in force since the process started.
  bool has_served = false;
  /// The number of the layout whose every slot it has a copy of, or 0.
  std::uint32_t copied_layout = 0;
  /// Its copy of a slot of the next layout.
  std::optional<DiskState> next_copy;
  /// The id with which its process first joined, if that was another.
  std::optional<MemberId> first_id;

  MemberId start_order() const { return first_id.value_or(id); }

  bool operator==(const Candidate&) const = default;
  BOOST_DESCRIBE_CLASS(Candidate, (),
                       (id, address, threads, disk, inactive, build, catalog, has_served,
                        copied_layout, next_copy, first_id),
                       (), ())
};

}  // namespace tine::detail
