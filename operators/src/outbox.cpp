#include "tine/detail/outbox.hpp"

#include <fmt/core.h>

#include "tine/detail/buffer.hpp"
#include "tine/detail/value_codec.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

// A row is these flags, then the parts that it has, in this order.
constexpr unsigned kKey = 1;
constexpr unsigned kTimestamp = 2;
constexpr unsigned kHeaders = 4;
constexpr unsigned kTopic = 16;
constexpr unsigned kValue = 8;

/// Of fixed width, so that it can be filled in after the value is written.
using ValueSize = std::uint32_t;
constexpr std::size_t kMaxRowBytes = std::size_t{1} << 30;

}  // namespace

std::size_t OutboxWriter::begin_row(const RawRecord& record, bool has_value) {
  if (limits_.needs_topics || !record.topic.empty()) check_topic(record.topic);
  rows_.push_back(static_cast<char>((record.topic.empty() ? 0 : kTopic) | (record.key ? kKey : 0) |
                                    (record.timestamp ? kTimestamp : 0) |
                                    (record.headers.empty() ? 0 : kHeaders) |
                                    (has_value ? kValue : 0)));
  std::size_t size = record.key ? record.key->size() : 0;
  if (record.key) put_sized(rows_, *record.key);
  if (record.timestamp) encode_value(*record.timestamp, rows_);
  if (!record.headers.empty()) put_varint(rows_, record.headers.size());
  for (const RawHeader& header : record.headers) {
    put_sized(rows_, header.name);
    encode_value(header.value, rows_);
    size += header.name.size() + (header.value ? header.value->size() : 0);
  }
  if (!record.topic.empty()) put_sized(rows_, record.topic);
  if (has_value) put_raw(rows_, ValueSize{0});
  return size;
}

void OutboxWriter::end_row(std::size_t other_bytes, std::size_t value_start) {
  check_size(other_bytes + rows_.size() - value_start);
  if (!limits_.line_breaks && (rows_.find('\n', value_start) != std::string::npos ||
                               rows_.find('\r', value_start) != std::string::npos)) {
    throw Error(
        fmt::format("an output holds a line break, but sink \"{}\" writes one line for each; "
                    "tine::json() would escape it",
                    sink_));
  }
  const auto size = static_cast<ValueSize>(rows_.size() - value_start);
  std::memcpy(rows_.data() + value_start - sizeof size, &size, sizeof size);
}

void OutboxWriter::add_tombstone(const RawRecord& record) { check_size(begin_row(record, false)); }

void OutboxWriter::check_topic(std::string_view topic) {
  constexpr std::size_t kMostRemembered = 10'000;
  if (!limits_.check_topic || checked_topics_.contains(topic)) return;
  limits_.check_topic(std::string(topic));
  if (checked_topics_.size() == kMostRemembered) checked_topics_.clear();
  checked_topics_.emplace(topic);
}

void OutboxWriter::check_size(std::size_t bytes) const {
  const std::size_t limit = std::min(limits_.record_bytes, kMaxRowBytes);
  if (bytes > limit) {
    throw Error(fmt::format("an output of {} bytes is too large for sink \"{}\", which takes {}",
                            bytes, sink_, limit));
  }
}

std::size_t OutboxWriter::bytes() const {
  return rows_.empty() ? 0 : rows_.size() + 2 * kMaxVarintBytes;
}

void OutboxWriter::seal(std::string& outbox) {
  if (rows_.empty()) return;
  outbox.reserve(outbox.size() + bytes());
  put_varint(outbox, id_);
  put_sized(outbox, rows_);
  clear_scratch(rows_);
}

void for_each_outbox_section(std::string_view outbox,
                             const std::function<void(std::size_t, std::string_view)>& visit) {
  for (ByteReader in(outbox); !in.done();) {
    const std::size_t sink = in.varint();
    visit(sink, in.sized());
  }
}

void for_each_outbox_row(std::string_view rows, std::int64_t& next,
                         const std::function<void(const RawRecord&)>& visit) {
  std::vector<RawHeader> headers;
  for (ByteReader in(rows); !in.done();) {
    const unsigned flags = in.byte();
    RawRecord record{.offset = next++};
    if ((flags & kKey) != 0) record.key = in.sized();
    if ((flags & kTimestamp) != 0) record.timestamp = read_value<Time>(in);
    headers.clear();
    for (std::uint64_t left = (flags & kHeaders) != 0 ? in.varint() : 0; left > 0; --left) {
      const std::string_view name = in.sized();
      headers.push_back({name, read_value<std::optional<std::string_view>>(in)});
    }
    record.headers = headers;
    if ((flags & kTopic) != 0) record.topic = in.sized();
    if ((flags & kValue) != 0) record.value = in.take(in.raw<ValueSize>());
    visit(record);
  }
}

}  // namespace tine::detail
