#pragma once

#include <deque>
#include <span>
#include <vector>

#include "handles.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/record.hpp"

namespace tine::detail::kafka {

/// Copies of fetched records, packed one after another. A copy takes a fraction of the memory of
/// librdkafka's message, which would also keep its whole fetch alive.
class RecordQueue {
 public:
  /// `headers` may be null.
  void push(const rd_kafka_message_t& message, const rd_kafka_headers_t* headers);
  /// Up to `limit` records, before the offset `end_offset`, and no more once they take `bytes`.
  /// They last until the next `pop`.
  std::span<const RawRecord> pop(std::size_t limit, std::size_t bytes, std::int64_t end_offset);
  /// The queue must not be empty.
  std::int64_t first_offset() const;
  /// Drops what has not been popped.
  void clear();

  std::size_t size() const { return size_; }
  std::size_t bytes() const { return bytes_; }

 private:
  char* room(std::size_t bytes);

  /// They never grow, so their bytes stay in place.
  std::deque<Buffer> blocks_;
  std::size_t free_in_last_ = 0;
  std::size_t read_in_first_ = 0;
  std::size_t size_ = 0;
  std::size_t bytes_ = 0;

  /// Blocks that have left the queue, but that popped records may point into.
  std::vector<Buffer> retired_;
  std::vector<RawRecord> records_;
  std::vector<RawHeader> headers_;
};

}  // namespace tine::detail::kafka
