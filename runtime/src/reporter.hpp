#pragma once

#include <chrono>
#include <map>
#include <string>
#include <thread>

#include "tine/detail/engine.hpp"

namespace tine::detail {

/// Logs a progress line every few seconds, while there is change.
class Reporter {
 public:
  explicit Reporter(const Engine& engine);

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

  Reading read() const;
  void report(const std::stop_token& stop) const;

  const Engine& engine_;
  const Reading first_;
  std::jthread thread_;
};

}  // namespace tine::detail
