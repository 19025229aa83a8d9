#pragma once

#include <functional>
#include <set>
#include <string>

#include "tine/detail/bytes.hpp"
#include "tine/record.hpp"

// The bytes of Delta::outbox: any number of sections, each some rows for one sink, by its index in
// the catalog. The log entry around them carries the format version.
namespace tine::detail {

struct SinkLimits {
  std::size_t record_bytes = 0;
  bool line_breaks = true;
  // As in Sink.
  bool needs_topics = false;
  std::function<void(const std::string&)> check_topic;
};

class OutboxWriter {
 public:
  OutboxWriter(std::string sink, std::size_t id, SinkLimits limits)
      : sink_(std::move(sink)), id_(id), limits_(std::move(limits)) {}

  /// Adds `record`, but with the value that `encode` appends to the string that it is given.
  /// Throws if the row is beyond the sink's limits.
  template <class Encode>
  void add(const RawRecord& record, Encode encode) {
    const std::size_t size = begin_row(record, true);
    const std::size_t start = rows_.size();
    encode(rows_);
    end_row(size, start);
  }
  void add_tombstone(const RawRecord& record);
  bool needs_topics() const { return limits_.needs_topics; }

  /// The most that `seal` would append, which is 0 if there are no rows.
  std::size_t bytes() const;
  /// Ends the batch, and appends its section to `outbox`.
  void seal(std::string& outbox);

 private:
  /// Returns the size of the key and headers.
  std::size_t begin_row(const RawRecord& record, bool has_value);
  void end_row(std::size_t other_bytes, std::size_t value_start);
  void check_size(std::size_t bytes) const;
  void check_topic(std::string_view topic);

  std::string sink_;
  std::size_t id_;
  SinkLimits limits_;
  std::set<std::string, std::less<>> checked_topics_;
  std::string rows_;
};

void for_each_outbox_section(
    std::string_view outbox,
    const std::function<void(std::size_t sink, std::string_view rows)>& visit);

/// Numbers the rows from `next`, which it advances.
void for_each_outbox_row(std::string_view rows, std::int64_t& next,
                         const std::function<void(const RawRecord&)>& visit);

}  // namespace tine::detail
