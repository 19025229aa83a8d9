#pragma once

#include <memory>

#include "tine/detail/engine_options.hpp"
#include "tine/detail/error_with_remedy.hpp"
#include "tine/detail/latest_commit.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/query.hpp"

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

/// Throws what would keep an Engine from starting once its directory was free, and writes nothing.
Checked check_embedded(std::shared_ptr<const Plan> plan, EngineOptions options);

/// A whole job in one process and one directory.
class Engine {
 public:
  /// Opens the directory, recovers, and connects the sources. Queries can be answered from here on.
  Engine(std::shared_ptr<const Plan> plan, EngineOptions options);
  ~Engine();

  /// Runs until it is stopped or, if asked, caught up. A failure throws tine::Error, with all that
  /// was committed intact. If user code never returns, this names it and ends the process.
  void run();

  /// In place of `run`: commits and delivers the input that there is now, then returns.
  void settle();

  /// Has `run` finish the batches in flight and return. Safe on any thread.
  void stop();

  const LatestCommit& latest() const;

  /// About how many records were unread after the latest batch. Safe on any thread.
  std::int64_t lag() const;

  /// False while it is told to cut no batch. Safe on any thread.
  bool active() const;

  QueryService& queries();
  /// Fails the queries that are waiting, now and from now on.
  void cancel_queries();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
