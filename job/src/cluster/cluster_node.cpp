#include "tine/detail/cluster_node.hpp"

#include <fmt/core.h>

#include "../job_control.hpp"
#include "../startup.hpp"
#include "cluster_queries.hpp"
#include "session.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long a process that has never joined waits for the servers. Later it waits for good.
constexpr auto kFirstPatience = 10s;

}  // namespace

struct ClusterNode::Impl {
  Impl(std::shared_ptr<const Plan> plan, EngineOptions options, ClusterOptions cluster)
      : node(std::move(plan), std::move(options), std::move(cluster)) {}

  Node node;
  ClusterQueries queries{node};
};

ClusterNode::ClusterNode(std::shared_ptr<const Plan> plan, EngineOptions options,
                         ClusterOptions cluster) {
  check_options(*plan, options);
  impl_ = std::make_unique<Impl>(std::move(plan), std::move(options), std::move(cluster));
}

ClusterNode::~ClusterNode() = default;

void ClusterNode::run() {
  Node& node = impl_->node;
  auto give_up_at = Clock::now() + kFirstPatience;
  for (std::string warned; !node.stopping;) {
    try {
      Session session(node);
      give_up_at = Clock::time_point::max();
      warned.clear();
      return session.run();
    } catch (const Retry& trouble) {
      if (node.stopping) return;
      if (Clock::now() >= give_up_at) {
        throw Error(fmt::format(
            "cannot join the cluster: {}; check --cluster, --delta-log and --snapshots, and that "
            "their servers run",
            trouble.what()));
      }
      if (std::exchange(warned, trouble.what()) != trouble.what()) {
        log_warning(fmt::format("this process joins the cluster anew: {}", trouble.what()));
      }
    }
    std::this_thread::sleep_for(kTick);
  }
}

void ClusterNode::stop() { impl_->node.stopping = true; }
const LatestCommit& ClusterNode::latest() const { return impl_->node.latest; }
std::int64_t ClusterNode::lag() const { return impl_->node.lag; }
bool ClusterNode::active() const { return impl_->node.inactive() == 0 && !impl_->node.paused; }
bool ClusterNode::ready() const {
  return impl_->node.has_state && (!impl_->node.is_in_force || Driver::ready());
}
bool ClusterNode::coordinates() const { return impl_->node.coordinates; }
void ClusterNode::save(const SavepointTarget& target) {
  impl_->queries.save(target, without_hurry(target));
}
QueryService& ClusterNode::queries() { return impl_->queries; }
void ClusterNode::cancel_queries() { impl_->queries.cancel(); }

}  // namespace tine::detail
