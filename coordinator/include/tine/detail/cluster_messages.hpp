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

struct RescaleWanted {
  /// The layout to replace.
  std::uint32_t layout = 0;
  std::uint32_t workers = 0;

  BOOST_DESCRIBE_CLASS(RescaleWanted, (), (layout, workers), (), ())
};

using ToLeader = std::variant<Ready, Processed, Prepared, Failed, SnapshotTaken, RescaleWanted>;

/// What a process says of itself when it joins.
struct Candidate {
  MemberId id = 0;
  std::string address;
  std::uint32_t threads = 1;
  std::optional<DiskState> disk;
  /// 0 while it is active. Otherwise it counts the times that it was deactivated.
  std::uint64_t inactive = 0;

  BOOST_DESCRIBE_CLASS(Candidate, (), (id, address, threads, disk, inactive), (), ())
};

}  // namespace tine::detail
