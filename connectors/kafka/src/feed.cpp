#include "feed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

/// A broker that was frozen takes itself for the leader until it hears of the election.
constexpr std::chrono::seconds kDeposedLeaderLasts{3};

}  // namespace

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
    short_since_.reset();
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
      if (!verified_ && identity_.anchor) {
        if (notice.offset < offset_) return Verdict::suspect;
        if (!is_compacted_()) throw InputLost(replaced(partition_, offset_));
      }
      verified_ = true;
      short_since_.reset();
      at_end_ = true;
      accepted_ = std::max(accepted_, notice.offset);
      return Verdict::go_on;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      return Verdict::suspect;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      throw Error(fmt::format("cannot read {}{}", name_of(partition_), kGrantAdvice));
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
      throw Error(fmt::format(
          "{} cannot be unpacked at offset {}: {}. With zstd, a batch may unpack to a third of "
          "receive.message.max.bytes, which is 100 MB unless the Kafka properties raise it. If it "
          "is smaller, restore the partition from a sound replica",
          name_of(partition_), accepted_, rd_kafka_message_errstr(&notice)));
    case RD_KAFKA_RESP_ERR__BAD_MSG:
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

bool Feed::confirm(const Extent& extent) {
  const auto now = Clock::now();
  if (offset_ < extent.low) throw InputLost(out_of_range(partition_, offset_, extent));
  if (offset_ > extent.end) {
    if (!short_since_) short_since_ = now;
    if (now - *short_since_ < kDeposedLeaderLasts) return false;
    throw InputLost(out_of_range(partition_, offset_, extent));
  }
  short_since_.reset();
  if (!identity_.anchor || identity_.anchor->offset >= extent.low) return false;
  // The anchor has expired, with nothing after it lost.
  identity_.anchor.reset();
  return true;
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
