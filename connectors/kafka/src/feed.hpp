#pragma once

#include <functional>
#include <span>

#include "consumer.hpp"
#include "loss.hpp"
#include "record_queue.hpp"

namespace tine::detail::kafka {

/// One partition's messages between librdkafka and the reader. Fetching may stop and start again
/// at any time; what comes out is in order, complete, and from the partition that was read before.
class Feed {
 public:
  /// `is_compacted` is asked only if the last record that the job read is missing.
  Feed(Partition partition, std::int64_t offset, Identity identity,
       std::function<bool()> is_compacted, bool with_headers);

  const Partition& partition() const { return partition_; }
  /// Just after what `hand_over` has given.
  std::int64_t offset() const { return offset_; }
  /// No record is left to hand over before this offset.
  std::int64_t next_record() const { return waiting() == 0 ? offset_ : waiting_.first_offset(); }
  const Identity& identity() const { return identity_; }

  /// Where a new fetch must begin.
  std::int64_t fetch_offset() const;

  /// `suspect`: the partition seems to lack the offset. A new leader can be wrong about that.
  enum class Verdict { go_on, fetch_anew, suspect };
  /// Takes in a fetched message or notice. After a verdict other than `go_on`, the rest of that
  /// fetch is void. Throws InputLost or Error.
  Verdict accept(const rd_kafka_message_t& message);

  /// Settles a suspicion by what the leader says the partition holds, which it refuses to do until
  /// it is sure. Nothing may be waiting. Throws InputLost. Returns whether to fetch again at once.
  bool confirm(const Extent& extent);

  /// Up to `limit` records, before the offset `end`, and no more once they take `bytes`. They last
  /// until the next call.
  std::span<const RawRecord> hand_over(std::size_t limit, std::size_t bytes, std::int64_t end);

  /// Forgets what was accepted but not handed over. The fetch must have been stopped.
  void drop_waiting();
  /// Does so too, and has the next fetch first prove that the partition is still the same.
  void doubt();

  bool verified() const { return verified_; }
  std::size_t waiting() const { return waiting_.size(); }
  std::size_t waiting_bytes() const { return waiting_.bytes(); }
  /// Just after what was accepted.
  std::int64_t accepted_offset() const { return accepted_; }
  /// Whether the latest thing accepted said that no more can be read for now.
  bool at_end() const { return at_end_; }

 private:
  Verdict accept_notice(const rd_kafka_message_t& notice);
  const rd_kafka_headers_t* headers_of(const rd_kafka_message_t& message) const;

  Partition partition_;
  std::int64_t offset_;
  Identity identity_;
  std::function<bool()> is_compacted_;
  bool with_headers_;
  std::int64_t accepted_;
  bool verified_ = false;
  bool at_end_ = false;
  /// Since when every answer has put the end before `offset_`.
  std::optional<Clock::time_point> short_since_;
  RecordQueue waiting_;
};

}  // namespace tine::detail::kafka
