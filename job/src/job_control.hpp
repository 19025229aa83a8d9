#pragma once

#include <atomic>

#include "tine/detail/query.hpp"
#include "tine/detail/savepoint.hpp"

// What the calls that control a job have in common, embedded or clustered.
namespace tine::detail {

/// Ends a request that has run out of time, or whose job is stopping.
class Patience {
 public:
  Patience(std::string what, Duration timeout, const std::atomic<bool>& cancelled)
      : what_(std::move(what)), timeout_(timeout), cancelled_(cancelled) {}

  std::chrono::steady_clock::time_point deadline() const { return began_ + timeout_; }
  /// Throws Error.
  void check() const;

 private:
  std::string what_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  Duration timeout_;
  const std::atomic<bool>& cancelled_;
};

/// `undelivered` gives a slot's output through the committed txid. It is asked again for a little
/// while, so that only a sink that is away leaves any in the savepoint.
QueryReply take_savepoint(const SavepointTarget& target, const Committed& committed,
                          std::uint32_t workers,
                          const std::function<std::vector<SavedOutput>(std::uint32_t)>& undelivered,
                          const Patience& patience);

/// For Driver::save.
inline ReadOptions without_hurry(const SavepointTarget& target) {
  ReadOptions options{.timeout = std::chrono::days(30)};
  options.seen = target.least_txid;
  return options;
}

void log_activity(bool active);
QueryReply activity_reply(bool active, TxId txid);

}  // namespace tine::detail
