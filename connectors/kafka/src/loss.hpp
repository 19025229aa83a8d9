#pragma once

#include <optional>
#include <string>

#include "consumer.hpp"
#include "identity.hpp"

// Telling, in words, that a partition is no longer what the job has been reading.
namespace tine::detail::kafka {

/// The offsets that a partition holds: from `low` up to, but not including, `end`.
struct Extent {
  std::int64_t low = 0;
  std::int64_t end = 0;
};

std::string name_of(const Partition& partition);

/// Waits for the broker's answer.
Extent extent_of(Client& client, const Partition& partition, const Patience& patience);

/// Whether `first`, the first record found at or after the anchor, is what a job that goes on at
/// `next` must find. The anchor itself may have been compacted away.
bool continues(const Anchor& anchor, std::int64_t next, const rd_kafka_message_t& first,
               const std::function<bool()>& is_compacted);

std::string other_cluster(const Partition& partition, std::int64_t next, const std::string& was,
                          const std::string& is);
std::string replaced(const Partition& partition, std::int64_t next);
std::string gone(const Partition& partition);
std::string recreated(const std::string& topic);
/// For a `next` that is outside the extent.
std::string out_of_range(const Partition& partition, std::int64_t next, const Extent& extent);

}  // namespace tine::detail::kafka
