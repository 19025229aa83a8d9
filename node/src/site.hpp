#pragma once

#include <atomic>

#include "child.hpp"
#include "records.hpp"
#include "tine/detail/credentials.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/detail/zookeeper.hpp"
#include "tine/node/bundle_store.hpp"
#include "tine/node/node_options.hpp"

namespace tine::node {

/// What the parts of a node have in common.
struct Site {
  NodeOptions options;
  std::string id;
  /// As other nodes dial it.
  detail::Endpoint address;
  detail::Tls tls;
  /// This cluster's part of --snapshots.
  detail::Location shared;
  std::unique_ptr<BundleStore> bundles;
  const std::atomic<bool>& stopping;

  void refuse_if_stopping() const {
    if (stopping) throw detail::Refusal(detail::Reason::stopping, "the node is stopping");
  }

  /// Of control. Every node and job of the cluster has the same.
  std::string token() const {
    return options.token_file.empty() ? "" : detail::read_token(options.token_file);
  }
  std::string cluster_of(const JobRecord& job) const { return options.cluster + "/jobs/" + job.id; }
  detail::Location snapshots_of(const JobRecord& job) const { return shared / "jobs" / job.id; }
  fs::path jobs_directory() const { return options.data / "jobs"; }
  fs::path checks_directory() const { return options.data / "checks"; }
  fs::path directory_of(const std::string& job, std::uint32_t process) const {
    return jobs_directory() / job / std::to_string(process);
  }

  detail::ZooKeeperSettings zookeeper() const {
    return {options.session_timeout, options.cluster_credentials};
  }
  std::unique_ptr<detail::Registry> registry_of(const JobRecord& job) const;
  /// Throws Retry while ZooKeeper is away.
  Mark mark_of(const JobRecord& job) const;
  std::unique_ptr<detail::QueryClient> connect(const std::string& process) const {
    return std::make_unique<detail::QueryClient>(detail::parse_endpoint(process), tls, token());
  }
};

using detail::has_left;

}  // namespace tine::node
