#pragma once

#include "tine/detail/latest_commit.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/savepoint.hpp"

namespace tine::detail {

/// What runs a job in this process, embedded or as a part of a cluster. All but `run` is safe on
/// any thread.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Returns when it is stopped or the job ends. A failure throws tine::Error, with all that was
  /// committed intact. If user code never returns, this names it and ends the process.
  virtual void run() = 0;
  /// Has `run` finish the batches in flight, or leave its cluster, and return.
  virtual void stop() = 0;

  /// Of the whole job. Its view is null until a cluster has formed.
  virtual const LatestCommit& latest() const = 0;
  /// About how many records were unread after this process's latest batch, or kUnknownLag.
  virtual std::int64_t lag() const = 0;
  /// False while the job is told to cut no batch.
  virtual bool active() const = 0;
  /// Whether it answers queries, and needs no more time to load its state.
  virtual bool ready() const {
    const Committed committed = latest().get();
    return committed.view && !is_migrating(committed.view->catalog(), *committed.progress);
  }

  virtual bool coordinates() const = 0;
  /// Takes a savepoint, however long that takes. Throws Error.
  virtual void save(const SavepointTarget& target) = 0;

  virtual QueryService& queries() = 0;
  /// Fails the queries that are waiting, now and from now on.
  virtual void cancel_queries() = 0;
};

}  // namespace tine::detail
