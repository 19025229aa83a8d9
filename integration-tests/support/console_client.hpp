#pragma once

#include "process.hpp"
#include "tine/detail/status.hpp"

namespace tine::test {

/// Asks the console of a process that was given --http, with curl.
class ConsoleClient {
 public:
  /// Waits until it is served. `flags` are for curl.
  explicit ConsoleClient(Process& job, Words flags = {});

  const std::string& url() const { return url_; }
  /// Its code is not 0 unless the reply's status is 200.
  Outcome fetch(const std::string& path, const Words& flags = {}) const;
  /// The body. Throws unless the reply's status is 200.
  std::string get(const std::string& path, const Words& flags = {}) const;

  /// The first status of the job `orders` that is `wanted`. Throws if none comes.
  detail::Status await(const std::function<bool(const detail::Status&)>& wanted) const;
  /// /metrics. Throws unless promtool finds nothing wrong with it.
  std::string checked_metrics() const;

 private:
  std::string url_;
  Words flags_;
};

/// A line of input for the job `orders`.
std::string order(const std::string& customer, std::int64_t cents, std::int64_t at = 60'000);

}  // namespace tine::test
