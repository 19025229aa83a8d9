#pragma once

#include <compare>
#include <cstdint>
#include <span>

#include "tine/record.hpp"

namespace tine::detail {

inline constexpr std::uint32_t kNoPartition = ~std::uint32_t{0};

/// Where a value comes from. A result that no single record caused has no partition.
struct Meta {
  Time time = Time::min();
  /// That of its own partition just before it, which is what makes it late or not. Until it has a
  /// time, RawRecord::unread_from.
  Time watermark = Time::min();
  std::int64_t offset = 0;
  std::uint32_t partition = kNoPartition;
  /// If not 0, it orders values of equal time in place of the origin, which may depend on the cuts.
  std::uint32_t rank : 30 = 0;
  /// It has no origin, and comes before the batch's records, not after them.
  bool early : 1 = false;
  /// An operator held its record back, so it keeps the place that it is emitted in.
  bool recalled : 1 = false;
};

inline constexpr Meta kNoOrigin{};

/// Operators pass values on in chunks of these, valid only during the call.
template <class T>
struct Item {
  T value;
  const Meta* meta;
};

template <class T>
using Chunk = std::span<const Item<T>>;

/// Small enough to stay in the processor's cache from one operator to the next.
inline constexpr std::size_t kChunkItems = 512;

/// What a source's operator is given.
struct SourceChunk {
  std::span<const RawRecord> records;
  std::uint32_t partition = 0;
};

}  // namespace tine::detail
