#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tine/time.hpp"

namespace tine {

struct Header {
  std::string name;
  std::optional<std::string> value;

  bool operator==(const Header&) const = default;
  BOOST_DESCRIBE_CLASS(Header, (), (name, value), (), ())
};

/// A whole record, as a source gives it or a sink takes it. Null and empty are distinct: a record
/// with no value is a tombstone. Sinks ignore `partition` and `offset`. A Kafka sink whose address
/// is a pattern sends it to its `topic`.
template <class V>
struct Record {
  std::optional<std::string> key;
  std::optional<V> value;
  std::vector<Header> headers;
  std::optional<Time> timestamp;
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;

  bool operator==(const Record&) const = default;
  BOOST_DESCRIBE_CLASS(Record, (), (key, value, headers, timestamp, topic, partition, offset), (),
                       ())
};

struct RawHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

/// A record as bytes that belong to whoever hands it over.
struct RawRecord {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::span<const RawHeader> headers;
  std::optional<Time> timestamp;
  /// From a source, the offset in its partition. To a sink, the row's number in its batch.
  std::int64_t offset = 0;
  /// From a source: why this is a bad record, whatever its format would say. Null if it is sound.
  const char* fault = nullptr;
  /// Internal: the watermark may not pass this time, at which other unread input begins.
  Time unread_from = Time::min();
  /// To a sink: the topic that the job chose for it, if any.
  std::string_view topic;
};

}  // namespace tine
