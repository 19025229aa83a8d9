#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tine::bench {

/// Sends lz4-compressed Produce requests that were packed beforehand. A client library takes as
/// much CPU to write a record as a job takes to count it, so it could not load a job that shares
/// its cores. It needs one broker, at an IPv4 address, and asks for no acknowledgement.
class PackedProducer {
 public:
  /// Packs `requests` that each give `records` values to every partition, which take turns.
  PackedProducer(const std::string& broker, const std::string& topic, int requests, int records,
                 const std::function<std::string_view()>& next_value);
  PackedProducer(const PackedProducer&) = delete;
  PackedProducer& operator=(const PackedProducer&) = delete;
  ~PackedProducer();

  /// Sends the next request, going round. It waits only while the broker is behind.
  void send();

 private:
  std::vector<std::string> requests_;
  std::size_t sent_ = 0;
  int socket_;
};

}  // namespace tine::bench
