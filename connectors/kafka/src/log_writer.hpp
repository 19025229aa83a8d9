#pragma once

#include <span>

#include "log_topic.hpp"
#include "tine/txid.hpp"

namespace tine::detail::kafka {

/// The key of a frame's record. Kafka judges by timestamps how long a producer has been silent, so
/// it soon forgets one whose timestamps are txids, and may then take a resent batch twice.
struct FrameKey {
  std::uint64_t writer = 0;
  /// From 1, for each writer.
  std::uint64_t sequence = 0;
};

/// Appends frames to one partition, with their txid as their timestamp. After any failure it must
/// be destroyed, and before the frames are, which it does not copy.
class LogWriter {
 public:
  LogWriter(LogTopic& topic, int slot, std::function<bool()> cancelled);

  /// Returns the offset of the last frame, or a negative number if that is unknown.
  std::int64_t append(TxId txid, std::span<const std::string> frames);

 private:
  /// Throws Error if it is gone.
  void check_topic();
  void await_deliveries();

  LogTopic& topic_;
  int slot_;
  std::function<bool()> cancelled_;
  FrameKey key_;
  std::size_t waiting_ = 0;
  std::int64_t last_offset_ = -1;
  ErrorCode failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  Client client_;
};

}  // namespace tine::detail::kafka
