#pragma once

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/engine.hpp"

namespace tine::detail {

struct ClusterOptions {
  /// The PATH of zk://, which names the cluster.
  std::string path;
  RegistryFactory registry;
  LogFactory log;
  /// Deletes the log of the job with that UUID.
  std::function<void(const std::string& uuid)> erase_log;
  /// Every process reaches it.
  Location snapshots;
  std::shared_ptr<Network> network;
  /// Where clients reach this process. Empty if it takes no queries.
  std::string query_address;
  /// Asks the process that takes queries at that address. Throws Retry if it has gone.
  std::function<QueryReply(const std::string& address,
                           const std::function<QueryReply(QueryService&)>& ask)>
      forward;
  /// For the first run.
  std::uint32_t workers = 1;
  /// By flag, the NAME=VALUE pairs that the processes of a build have alike.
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
  bool ready() const override;
  bool coordinates() const override;
  void save(const SavepointTarget& target) override;
  QueryService& queries() override;
  void cancel_queries() override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
