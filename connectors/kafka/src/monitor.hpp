#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "address.hpp"
#include "consumer.hpp"
#include "group.hpp"
#include "loss.hpp"
#include "topic_pattern.hpp"
#include "trouble.hpp"

namespace tine::detail::kafka {

/// Does a source's slow talk with the cluster on a thread of its own: finds new partitions, notices
/// deleted and unreachable ones, and mirrors committed offsets to a consumer group. Thread-safe.
class Monitor {
 public:
  Monitor(Address address, const Properties& properties, std::string group);
  /// Mirrors the last offsets, unless Kafka is away.
  ~Monitor();

  /// Finds the partitions that exist now, and starts watching.
  void connect(const Patience& patience);

  Consumer& client() { return client_; }
  const std::string& cluster_id() const { return cluster_id_; }

  /// Throws whatever the watching thread found wrong.
  std::vector<Partition> partitions() const;
  /// As it was at `connect`. One that appeared later was empty then.
  std::optional<Extent> first_extent(const Partition& partition) const;

  TopicId topic_id(const std::string& topic) const;
  /// Throws InputLost if a topic's id is no longer the first that it had.
  void check_topic_ids(const std::vector<std::string>& topics, const Patience& patience);
  /// False while its leader does not answer.
  bool reaches(const Partition& partition) const;

  void mirror(Offsets offsets);

 private:
  Layout layout(const Patience& patience);
  void add_partitions(const Layout& layout, bool first, const Patience& patience);
  void report(Outage outage);
  void watch();
  void survey();
  void send_mirror(const Patience& patience);

  Address address_;
  TopicPattern pattern_;
  Properties properties_;
  std::string group_name_;
  Consumer client_;
  std::string cluster_id_;

  // The watching thread's own.
  std::map<Partition, int> surveys_missed_;
  std::optional<Group> group_;
  Offsets mirrored_;
  Clock::time_point next_whole_mirror_;
  bool away_ = false;
  std::set<std::string> reported_;
  int mirror_failures_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable stop_signal_;
  std::atomic<bool> stopping_ = false;
  std::map<Partition, Extent> extents_;
  std::map<std::string, TopicId> topic_ids_;
  std::atomic<bool> has_outage_ = false;
  std::set<Partition> unreachable_;
  Offsets committed_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace tine::detail::kafka
