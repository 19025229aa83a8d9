#pragma once

#include "client.hpp"

namespace tine::detail::kafka {

/// The topic that holds a job's delta log, with a partition for each slot. Safe on any thread.
class LogTopic {
 public:
  /// A step may wait for `timeout`.
  LogTopic(std::string brokers, Properties properties, std::string name, Clock::duration timeout);

  const std::string& brokers() const { return client_.brokers(); }
  const Properties& properties() const { return properties_; }
  const std::string& name() const { return name_; }
  Clock::duration timeout() const { return timeout_; }
  Client& client() { return client_; }

  void provide(int slots);
  /// Throws Error if it is gone or has fewer slots.
  void require(int slots, const Patience& patience);
  /// Throws Error if its settings could lose frames.
  void check_settings();
  void delete_before(const Partition& partition, std::int64_t offset, const Patience& patience);

  /// Throws Error.
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  void grow(int slots, const Patience& patience);

  Properties properties_;
  std::string name_;
  Clock::duration timeout_;
  Client client_;
};

}  // namespace tine::detail::kafka
