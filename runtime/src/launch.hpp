#pragma once

#include "flags.hpp"
#include "stop_signals.hpp"
#include "tine/detail/cluster_node.hpp"
#include "tine/run.hpp"

namespace tine::detail {

class Credentials;

/// A job whose command has been understood.
struct Launch {
  Flags flags;
  std::shared_ptr<const Plan> plan;
  EngineOptions options;
  Tls tls;
  std::shared_ptr<const Credentials> credentials;
  std::optional<ClusterOptions> cluster;
};

/// Throws if the flags are wrong for the plan. It neither connects nor writes. A launch that is
/// `read_only` can only be checked.
Launch prepare_launch(const Flags& flags, std::shared_ptr<const Plan> plan, const Connectors& own,
                      bool read_only);

/// `JOB run`
void run_job(const Launch& launch, StopSignals& signals);

/// `JOB check`. Throws what would keep the job from starting.
void check_job(const Launch& launch);

}  // namespace tine::detail
