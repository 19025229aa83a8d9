#pragma once

#include <map>

#include "keeper.hpp"

namespace tine::node {

/// Makes the processes on this node those that the table places here. For one thread.
class Supervisor {
 public:
  Supervisor(const Site& site, std::function<void()> changed);

  /// Waits for no process.
  void apply(const Table& table);
  NodeStatus status() const;
  /// Waits for all.
  void stop_all();

 private:
  /// A job's id, and a process's number.
  using Key = std::pair<std::string, std::uint32_t>;

  void discard(const Key& key) const;

  const Site& site_;
  const std::function<void()> changed_;
  std::uint64_t revision_ = 0;
  /// One for each process directory. Null while no process should run there.
  std::map<Key, std::unique_ptr<Keeper>> keepers_;
  /// Directories from an earlier run of the node, which no keeper has looked at yet.
  std::set<Key> inherited_;
};

}  // namespace tine::node
