#pragma once

#include <atomic>
#include <optional>

#include "faulty_disk.hpp"
#include "tine/detail/engine.hpp"

namespace tine::test {

/// A job of which no two attempts are alike, and the world around it.
///
/// Its source counts up, and cuts each batch at random. For each number, the job draws a ticket
/// with a random key and amount. That goes to the sums "by-id" and "by-key", and to a sink.
/// Whatever a failed attempt left in one of the three would therefore disagree with the others.
///
/// The sink's output and what queries have seen are kept in files, which outlive a crash.
class Lottery {
 public:
  /// Number n is at offset n / kPartitions of partition n % kPartitions.
  static constexpr std::int32_t kPartitions = 3;

  explicit Lottery(const std::filesystem::path& directory);

  /// In place of the engine before.
  detail::Engine& start();
  /// Runs a new engine through `more` records past its furthest partition, then checks everything.
  void finish(std::int64_t more = 30);

  /// Records what a query sees now, for `finish` to check.
  void witness() const;
  /// Expects both states to hold just the records that the offsets cover, with the same amounts.
  static void expect_consistent(const detail::Committed& committed);

  /// Of the running engine.
  std::int64_t committed_records() const;
  std::int64_t delivered_records() const;

  /// Of each partition.
  std::atomic<std::int64_t> length = 0;
  /// Its readers tell of records that they cannot give until a later batch.
  bool fetches_slowly = false;
  /// How often the source was asked for its partitions.
  std::atomic<std::int64_t> polls = 0;
  std::atomic<bool> sink_away = false;
  /// What the sink says it has written in part.
  std::optional<TxId> sink_begun;
  /// How often the sink has asked for a retry.
  std::atomic<std::int64_t> sink_failures = 0;
  /// Bytes added to each row of output.
  std::size_t padding = 0;
  /// If set, the sink gathers later batches into each write, and then calls this.
  std::function<void()> on_gathered;
  /// Called by the job's `map`.
  std::function<void(std::int64_t number)> on_draw = [](std::int64_t) {};

  FaultyDisk disk;
  /// The DRPC function "difference" gives the total of one state less that of the other.
  std::shared_ptr<const detail::Plan> plan;
  detail::EngineOptions options;

 private:
  std::filesystem::path directory_;

 public:
  std::optional<detail::Engine> engine;
};

}  // namespace tine::test
