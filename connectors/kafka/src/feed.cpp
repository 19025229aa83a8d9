#include "feed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "loss.hpp"

namespace tine::detail::kafka {

Feed::Feed(Partition partition, std::int64_t offset, Identity identity,
           std::function<bool()> is_compacted)
    : partition_(std::move(partition)),
      offset_(offset),
      identity_(std::move(identity)),
      is_compacted_(std::move(is_compacted)),
      accepted_(offset) {
  // An operator may have moved the offset back.
  if (identity_.anchor && identity_.anchor->offset >= offset_) identity_.anchor.reset();
}

std::int64_t Feed::fetch_offset() const {
  return !verified_ && identity_.anchor ? identity_.anchor->offset : accepted_;
}

Feed::Verdict Feed::accept(Message message) {
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) [[unlikely]] {
    return accept_notice(*message);
  }
  if (!verified_) [[unlikely]] {
    if (identity_.anchor && !continues(*identity_.anchor, offset_, *message, is_compacted_)) {
      throw InputLost(replaced(partition_, offset_));
    }
    verified_ = true;
  }
  at_end_ = false;
  if (message->offset < accepted_) return Verdict::go_on;
  accepted_ = message->offset + 1;
  waiting_bytes_ += cost_of(*message);
  waiting_.push_back(std::move(message));
  return Verdict::go_on;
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

void Feed::hand_over(std::size_t limit, std::size_t bytes, std::vector<Message>& out) {
  const std::size_t begin = first_;
  const std::size_t end = first_ + std::min(limit, waiting());
  std::size_t given = 0;
  for (; first_ < end && given < bytes; ++first_) {
    given += cost_of(*waiting_[first_]);
    out.push_back(std::move(waiting_[first_]));
  }
  waiting_bytes_ -= given;
  if (first_ > begin) {
    identity_.anchor = anchor_of(*out.back());
    offset_ = out.back()->offset + 1;
  }
  if (waiting() == 0) offset_ = accepted_;
  if (first_ >= waiting()) {
    waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
  }
}

void Feed::drop_waiting() {
  waiting_.clear();
  first_ = 0;
  waiting_bytes_ = 0;
  accepted_ = offset_;
  at_end_ = false;
}

void Feed::doubt() {
  drop_waiting();
  verified_ = false;
}

}  // namespace tine::detail::kafka
