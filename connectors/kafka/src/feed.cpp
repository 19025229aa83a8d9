#include "feed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "loss.hpp"

namespace tine::detail::kafka {

Feed::Feed(Partition partition, std::int64_t offset, Identity identity,
           std::function<bool()> is_compacted, bool with_headers)
    : partition_(std::move(partition)),
      offset_(offset),
      identity_(std::move(identity)),
      is_compacted_(std::move(is_compacted)),
      with_headers_(with_headers),
      accepted_(offset) {
  // An operator may have moved the offset back.
  if (identity_.anchor && identity_.anchor->offset >= offset_) identity_.anchor.reset();
}

std::int64_t Feed::fetch_offset() const {
  return !verified_ && identity_.anchor ? identity_.anchor->offset : accepted_;
}

Feed::Verdict Feed::accept(const rd_kafka_message_t& message) {
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) [[unlikely]] {
    return accept_notice(message);
  }
  if (!verified_) [[unlikely]] {
    if (identity_.anchor && !continues(*identity_.anchor, offset_, message, is_compacted_)) {
      throw InputLost(replaced(partition_, offset_));
    }
    verified_ = true;
  }
  at_end_ = false;
  if (message.offset < accepted_) return Verdict::go_on;
  waiting_.push(message, with_headers_ ? headers_of(message) : nullptr);
  accepted_ = message.offset + 1;
  return Verdict::go_on;
}

const rd_kafka_headers_t* Feed::headers_of(const rd_kafka_message_t& message) const {
  rd_kafka_headers_t* headers = nullptr;
  const auto code = rd_kafka_message_headers(&message, &headers);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT) {
    throw Error(fmt::format("{} has unreadable headers at offset {}: {}", name_of(partition_),
                            message.offset, rd_kafka_err2str(code)));
  }
  return headers;
}

Feed::Verdict Feed::accept_notice(const rd_kafka_message_t& notice) {
  switch (notice.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      // The end is where no more can be fetched, so the job cannot have read a record beyond it.
      if (!verified_ && identity_.anchor && (notice.offset < offset_ || !is_compacted_())) {
        throw InputLost(replaced(partition_, offset_));
      }
      verified_ = true;
      at_end_ = true;
      accepted_ = std::max(accepted_, notice.offset);
      return Verdict::go_on;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      if (verified_ || !identity_.anchor) return Verdict::out_of_range;
      // The anchor may have expired with nothing after it lost. The next offset will tell.
      identity_.anchor.reset();
      return Verdict::fetch_anew;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      throw Error(
          fmt::format("this client may not read {}; grant it the access", name_of(partition_)));
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
      throw Error(fmt::format(
          "{} cannot be read at offset {}: {}; restore the partition from a sound replica",
          name_of(partition_), accepted_, rd_kafka_message_errstr(&notice)));
    default:
      // Such as a topic that is missing for a moment, which may come back as another.
      doubt();
      return Verdict::fetch_anew;
  }
}

std::span<const RawRecord> Feed::hand_over(std::size_t limit, std::size_t bytes, std::int64_t end) {
  const auto records = waiting_.pop(limit, bytes, end);
  if (!records.empty()) {
    identity_.anchor = anchor_of(records.back());
    offset_ = records.back().offset + 1;
  }
  if (waiting() == 0) offset_ = accepted_;
  return records;
}

void Feed::drop_waiting() {
  waiting_.clear();
  accepted_ = offset_;
  at_end_ = false;
}

void Feed::doubt() {
  drop_waiting();
  verified_ = false;
}

}  // namespace tine::detail::kafka
