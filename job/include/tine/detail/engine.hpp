#pragma once

#include <memory>

#include "tine/detail/driver.hpp"
#include "tine/detail/engine_options.hpp"
#include "tine/detail/error_with_remedy.hpp"
#include "tine/detail/plan.hpp"

namespace tine::detail {

/// Throws if the options are out of range, or bind other sources and sinks than the plan has.
void check_options(const Plan& plan, const EngineOptions& options);

/// What `JOB check` found of a job that can start.
struct Checked {
  TxId txid = 0;
  /// A process has its directory, or is a member of its cluster.
  bool running = false;
  /// How its stored state would change, a line for each change.
  std::vector<std::string> changes;
};

/// What names a job's own topics. `check` tells it before it asks any source or sink.
struct JobIdentity {
  std::string uuid;
  /// Otherwise a first run would draw another.
  bool is_fixed = false;
  std::uint32_t slots = 1;
};
using OnIdentity = std::function<void(const JobIdentity&)>;

/// Throws what would keep an Engine from starting once its directory was free, and writes nothing.
Checked check_embedded(std::shared_ptr<const Plan> plan, EngineOptions options,
                       const OnIdentity& on_identity);

/// A whole job in one process and one directory.
class Engine final : public Driver {
 public:
  /// Opens the directory, recovers, and connects the sources. Queries can be answered from here on.
  Engine(std::shared_ptr<const Plan> plan, EngineOptions options);
  ~Engine() override;

  /// In place of `run`: commits and delivers the input that there is now, then returns.
  void settle();

  void run() override;
  void stop() override;
  const LatestCommit& latest() const override;
  std::int64_t lag() const override;
  bool active() const override;
  bool coordinates() const override { return true; }
  void save(const SavepointTarget& target) override;
  QueryService& queries() override;
  void cancel_queries() override;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
