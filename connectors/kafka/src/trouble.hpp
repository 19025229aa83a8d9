#pragma once

#include "client.hpp"

// Telling which brokers and partitions keep a job waiting.
namespace tine::detail::kafka {

/// The partitions that cannot be read just now.
struct Outage {
  std::set<Partition> partitions;
  /// A sentence for each broker that does not answer, and one for the partitions with no leader.
  std::set<std::string> causes;
};

/// Asks each leader about one of its partitions. That takes a few seconds if one does not answer.
Outage find_outage(Client& client, const Layout& layout, const std::function<bool()>& cancelled);

/// The likeliest reason, in words. It asks through a client of its own.
std::string why_writes_wait(const std::string& brokers, const Properties& properties,
                            const std::vector<std::string>& topics,
                            const std::function<bool()>& cancelled);

}  // namespace tine::detail::kafka
