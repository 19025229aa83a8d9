#pragma once

#include "tine/detail/bytes.hpp"
#include "tine/detail/cluster_record.hpp"
#include "tine/detail/shard.hpp"

namespace tine::detail {

/// For a record from the ledger or a peer: throws unless each seat's slot is safe to index with.
inline void check_record(const ClusterRecord& record) {
  const std::size_t workers = record.layout.snapshots.size();
  if (workers == 0 || workers > kMaxShards ||
      (!record.seats.empty() && record.seats.size() != workers)) {
    throw_damaged("a cluster's seats do not match its slots");
  }
  const std::optional<NextLayout>& next = record.layout.next;
  if (next &&
      (next->workers == 0 || next->workers > kMaxShards || next->owners.size() > next->workers ||
       (!next->origin.empty() && next->origin.size() != workers))) {
    throw_damaged("a cluster's next layout does not match its slots");
  }
}

}  // namespace tine::detail
