#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "handles.hpp"

namespace tine::detail::kafka {

/// Where a cluster keeps some topics.
struct Layout {
  static constexpr int kNoLeader = -1;

  struct Replicas {
    int leader = kNoLeader;
    int all = 0;
    int in_sync = 0;
  };

  Layout() = default;
  explicit Layout(const rd_kafka_metadata_t& answer);

  /// 0 if it has no such topic.
  int partitions(const std::string& topic) const;
  /// Of the partition that has the fewest, since one that is being moved has more.
  int replicas(const std::string& topic) const;

  /// The HOST:PORT of each that is alive, by id.
  std::map<int, std::string> brokers;
  /// The ids of those, and of all that hold a replica.
  std::set<int> known_brokers;
  /// By partition.
  std::map<std::string, std::vector<Replicas>> topics;
};

}  // namespace tine::detail::kafka
