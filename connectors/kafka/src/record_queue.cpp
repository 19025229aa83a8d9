#include "record_queue.hpp"

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

constexpr std::size_t kLargestBlock = std::size_t{16} << 10;
constexpr std::int32_t kNull = -1;
constexpr std::int64_t kNoTimestamp = -1;

/// A record is this, its key and value, and each header's name and value.
struct Head {
  std::int64_t offset;
  std::int64_t timestamp;
  std::uint32_t headers;
};

/// Each part is its size or kNull, and then its bytes.
char* write_part(char* at, const void* data, std::size_t size) {
  const std::int32_t stored = data == nullptr ? kNull : static_cast<std::int32_t>(size);
  std::memcpy(at, &stored, sizeof stored);
  return write_bytes(at + sizeof stored, {static_cast<const char*>(data), size});
}

void read_part(const char*& at, std::optional<std::string_view>& part) {
  std::int32_t size = 0;
  std::memcpy(&size, at, sizeof size);
  at += sizeof size;
  if (size == kNull) return part.reset();
  part.emplace(at, static_cast<std::size_t>(size));
  at += size;
}

}  // namespace

char* RecordQueue::room(std::size_t bytes) {
  if (free_in_last_ < bytes) [[unlikely]] {
    // Blocks double, so a partition with one record waiting holds little.
    free_in_last_ = std::max(bytes, std::min(bytes_, kLargestBlock));
    blocks_.emplace_back().room(free_in_last_);
  }
  free_in_last_ -= bytes;
  bytes_ += bytes;
  return blocks_.back().room(bytes);
}

void RecordQueue::push(const rd_kafka_message_t& message, const rd_kafka_headers_t* headers) {
  Head head{message.offset, rd_kafka_message_timestamp(&message, nullptr), 0};
  std::size_t bytes = sizeof head + 2 * sizeof kNull + message.key_len + message.len;
  for_each_header(headers, [&](std::string_view name, const void*, std::size_t size) {
    ++head.headers;
    bytes += 2 * sizeof kNull + name.size() + size;
  });

  char* at = room(bytes);
  std::memcpy(at, &head, sizeof head);
  at = write_part(at + sizeof head, message.key, message.key_len);
  at = write_part(at, message.payload, message.len);
  for_each_header(headers, [&](std::string_view name, const void* value, std::size_t size) {
    at = write_part(write_part(at, name.data(), name.size()), value, size);
  });
  blocks_.back().end_at(at);
  ++size_;
}

std::int64_t RecordQueue::first_offset() const {
  Head head;
  std::memcpy(&head, blocks_.front().view().data() + read_in_first_, sizeof head);
  return head.offset;
}

std::span<const RawRecord> RecordQueue::pop(std::size_t limit, std::size_t bytes,
                                            std::int64_t end_offset) {
  retired_.clear();
  headers_.clear();
  // Half is for the views.
  bytes = bytes / 2 + 1;
  records_.resize(std::min({limit, size_, bytes / sizeof(RawRecord) + 1}));
  std::size_t count = 0;
  std::size_t given = 0;
  std::vector<std::pair<std::size_t, std::size_t>> header_counts;
  while (count < records_.size() && given < bytes) {
    const std::string_view block = blocks_.front().view().substr(read_in_first_);
    const char* const end = block.data() + std::min(block.size(), bytes - given);
    const char* at = block.data();
    for (; count < records_.size() && at < end; ++count) {
      __builtin_prefetch(at + 2048);
      __builtin_prefetch(at + 2112);
      Head head;
      std::memcpy(&head, at, sizeof head);
      if (head.offset >= end_offset) break;
      at += sizeof head;
      RawRecord& record = records_[count];
      record.offset = head.offset;
      record.timestamp = Time(Duration(head.timestamp));
      if (head.timestamp == kNoTimestamp) record.timestamp.reset();
      read_part(at, record.key);
      read_part(at, record.value);
      record.headers = {};
      if (head.headers != 0) header_counts.emplace_back(count, head.headers);
      for (std::optional<std::string_view> name; head.headers > 0; --head.headers) {
        read_part(at, name);
        read_part(at, headers_.emplace_back(RawHeader{*name}).value);
      }
    }
    const auto read = static_cast<std::size_t>(at - block.data());
    given += read;
    read_in_first_ += read;
    if (read < block.size()) break;
    retired_.push_back(std::move(blocks_.front()));
    blocks_.pop_front();
    read_in_first_ = 0;
  }
  if (blocks_.empty()) free_in_last_ = 0;
  size_ -= count;
  bytes_ -= given;

  const RawHeader* first = headers_.data();
  for (const auto& [record, headers] : header_counts) {
    records_[record].headers = {std::exchange(first, first + headers), headers};
  }
  return {records_.data(), count};
}

void RecordQueue::clear() {
  if (read_in_first_ != 0) retired_.push_back(std::move(blocks_.front()));
  blocks_.clear();
  free_in_last_ = read_in_first_ = size_ = bytes_ = 0;
}

}  // namespace tine::detail::kafka
