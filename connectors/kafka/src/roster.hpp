#pragma once

#include <atomic>
#include <condition_variable>
#include <set>
#include <thread>

#include "connections.hpp"
#include "properties.hpp"

namespace tine::detail::kafka {

/// Follows which brokers a cluster counts as alive, on a thread of its own. When one drops out, the
/// process's clients hang up on it. A timeout could not tell a frozen broker from a slow link or a
/// quota, so Kafka's own verdict decides. Thread-safe.
class Roster {
 public:
  /// One for all clients that reach the same brokers in the same way.
  static std::shared_ptr<Roster> of(const std::string& brokers, const Properties& properties);

  Roster(std::string brokers, Properties properties);

  void enrol(Connections& client);
  void dismiss(Connections& client);

  /// Tells it of a topic that may be asked about. Kafka lists its brokers only with some topic.
  void note_topic(const std::string& name, std::size_t partitions);
  /// Whether the cluster has ever answered one of the clients.
  bool has_answered() const;

  /// Whether no broker has answered it for a few seconds.
  bool is_silent() const;
  /// How often it has seen brokers drop out.
  std::uint64_t departures() const { return departures_; }

  /// Where a new client may begin: the brokers of the address, and all that are alive.
  std::string seeds() const;

 private:
  void watch(const std::stop_token& stop);

  const std::string brokers_;
  const Properties properties_;

  std::atomic<std::uint64_t> departures_ = 0;
  mutable std::mutex mutex_;
  std::set<Connections*> clients_;
  std::set<std::string> alive_;
  std::set<std::string> ever_alive_;
  std::chrono::steady_clock::time_point answered_at_ = std::chrono::steady_clock::now();
  std::string smallest_topic_;
  std::size_t fewest_partitions_ = SIZE_MAX;
  std::jthread thread_;
};

}  // namespace tine::detail::kafka
