#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "handles.hpp"
#include "tine/record.hpp"

namespace tine::detail::kafka {

/// The last record read. While Kafka has the same one there, the partition is the same.
struct Anchor {
  std::int64_t offset = 0;
  std::int64_t timestamp = 0;
  std::uint64_t hash = 0;

  bool operator==(const Anchor&) const = default;
};

Anchor anchor_of(const rd_kafka_message_t& message);
Anchor anchor_of(const RawRecord& record);

/// All zero if it is not known.
using TopicId = std::array<std::int64_t, 2>;

/// What a position's token holds.
struct Identity {
  /// Empty in a position that an operator set by hand, which fits any cluster.
  std::string cluster;
  std::optional<Anchor> anchor;
  TopicId topic{};
};

std::string to_token(const Identity& identity);
Identity from_token(std::string_view token);

}  // namespace tine::detail::kafka
