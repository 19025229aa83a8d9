#pragma once

#include <mutex>
#include <thread>

#include "model.hpp"
#include "stillness.hpp"
#include "tine/detail/query.hpp"

namespace tine::chaos {

/// The keys from 0 up to `count`.
std::vector<std::string> numbered_keys(int count);

/// Whether a query may fail in this way while there is a fault.
bool is_outage(const Error& error);

/// Reads all balances at once from random processes, over and over, on several threads.
class Auditor {
 public:
  explicit Auditor(std::vector<std::string> addresses);

  /// Reads them once more, from any thread. Nothing if there is an outage.
  std::optional<Balances> audit(const std::string& address);
  /// Throws the first wrong answer.
  void check() const;
  void stop() { threads_.clear(); }
  /// The longest that any partition went without a commit, since the last call.
  Clock::duration take_longest_pause();

  // Once it has stopped.
  const std::map<TxId, Balances>& seen() const { return seen_; }
  std::int64_t answers() const { return answers_; }

 private:
  Balances record(const detail::QueryReply& reply, TxId floor);

  const std::vector<std::string> addresses_;
  mutable std::mutex mutex_;
  std::map<TxId, Balances> seen_;
  std::int64_t answers_ = 0;
  std::string wrong_;
  std::array<Stillness, kPartitions> meters_;
  std::vector<std::jthread> threads_;
};

}  // namespace tine::chaos
