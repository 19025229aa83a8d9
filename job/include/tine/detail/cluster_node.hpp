#pragma once

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/engine.hpp"

namespace tine::detail {

struct ClusterOptions {
  /// The PATH of zk://, which names the cluster.
  std::string path;
  RegistryFactory registry;
  LogFactory log;
  /// Every process reaches it.
  Location snapshots;
  std::shared_ptr<Network> network;
  /// Where clients reach this process. Empty if it takes no queries.
  std::string query_address;
  /// For the first run.
  std::uint32_t workers = 1;
  /// By flag, the NAME=VALUE pairs that all processes must have alike.
  std::map<std::string, std::map<std::string, std::string>> shared_flags;
};

/// Throws what would keep a ClusterNode from starting once the present members had stopped, and
/// writes nothing. It needs no network.
Checked check_cluster(std::shared_ptr<const Plan> plan, EngineOptions options,
                      const ClusterOptions& cluster, const OnIdentity& on_identity);

/// One process of a job that runs on several: a worker or a standby, and maybe the coordinator too.
class ClusterNode final : public Driver {
 public:
  /// Locks the directory.
  ClusterNode(std::shared_ptr<const Plan> plan, EngineOptions options, ClusterOptions cluster);
  ~ClusterNode() override;

  void run() override;
  void stop() override;
  const LatestCommit& latest() const override;
  std::int64_t lag() const override;
  bool active() const override;
  bool coordinates() const override;
  void save(const SavepointTarget& target) override;
  QueryService& queries() override;
  void cancel_queries() override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
