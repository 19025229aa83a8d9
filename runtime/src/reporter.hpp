#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "tine/detail/engine.hpp"

namespace tine::detail {

/// Logs a progress line every few seconds, while there is change.
class Reporter {
 public:
  /// `latest` has no view until a cluster has formed. The run is counted from its first one.
  Reporter(const LatestCommit& latest, std::function<std::int64_t()> lag);

  /// Ends the progress lines with a summary of the run, which `outcome` leads.
  void finish(std::string_view outcome);

 private:
  struct Reading {
    std::chrono::steady_clock::time_point at;
    TxId txid = 0;
    std::int64_t lag = 0;
    std::map<std::string, std::uint64_t> counters;

    std::uint64_t count(const std::string& counter) const;
    /// "9500 records/s, lag 20, txid 7, 3 late". Those counts are for the life of the job.
    std::string since(const Reading& before) const;
  };

  std::optional<Reading> read() const;
  void report(const std::stop_token& stop);

  const LatestCommit& latest_;
  std::function<std::int64_t()> lag_;
  std::optional<Reading> first_;
  std::jthread thread_;
};

}  // namespace tine::detail
