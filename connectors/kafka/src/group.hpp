#pragma once

#include <string>

#include "client.hpp"

namespace tine::detail::kafka {

/// The offsets of a consumer group, which it never joins. Calls throw as Client's requests do.
/// librdkafka's admin calls for groups would do, but they abort the process if the group's
/// coordinator goes away at the wrong moment.
class Group {
 public:
  Group(std::string brokers, const Properties& properties, std::string name);

  /// Of those of these partitions that have one.
  Offsets offsets(const Offsets& partitions, const Patience& patience);
  /// Works only while the group has no members.
  void set_offsets(const Offsets& offsets, const Patience& patience);

 private:
  std::string name_;
  Client client_;
};

}  // namespace tine::detail::kafka
