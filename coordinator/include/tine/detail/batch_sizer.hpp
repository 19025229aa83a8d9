#pragma once

#include "tine/detail/messages.hpp"

namespace tine::detail {

/// Decides when a batch is cut and how much it may read, so that records commit within a latency.
///
/// A record waits for the batch before, and then for its own. So while the job keeps up, batches
/// are half that time apart, and each reads what has come. A backlog has missed the aim already,
/// and is cleared soonest by long batches, which repeat keys and so write less.
class BatchSizer {
 public:
  BatchSizer(Duration latency, Duration batch_timeout, std::size_t first_records);

  /// For each thread.
  std::size_t max_records() const { return max_records_; }
  /// From the cut of this batch to the next.
  Duration spacing_after(const BatchReport& report) const;

  void on_processed(const BatchReport& report, Duration took);
  /// The next batch reads a part of that many records.
  void shrink(std::size_t records, std::size_t divisor);

 private:
  Duration spacing_;
  /// How long a batch should take while there is a backlog.
  Duration longest_;
  std::size_t max_records_;
};

}  // namespace tine::detail
