#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tine/error.hpp"
#include "tine/record.hpp"
#include "tine/txid.hpp"

namespace tine {

/// One committed batch's output for one sink. A retry offers the same records under the same txid.
class OutputBatch {
 public:
  virtual ~OutputBatch() = default;
  virtual TxId txid() const = 0;
  /// Visits the records in order. Each is valid only during its visit; the bytes of its key and
  /// value last as long as the batch.
  virtual void for_each(const std::function<void(const RawRecord&)>& visit) const = 0;
};

/// The destination will never take this row. The job stops and says how to divert it.
class RowRefused : public Error {
 public:
  RowRefused(TxId txid, std::int64_t row, const std::string& cause)
      : Error(cause), txid_(txid), row_(row) {}
  TxId txid() const { return txid_; }
  /// The refused record's `offset`.
  std::int64_t row() const { return row_; }

 private:
  TxId txid_;
  std::int64_t row_;
};

namespace detail {

/// A field of a sink's JSON objects that does not show its type, a list of such, or a part of their
/// key.
struct SinkField {
  std::string_view name;
  /// It is base64.
  bool is_bytes = false;
  /// If it is a duration.
  double micros_per_count = 0;
  /// The job updates and deletes its rows by the fields that have this.
  bool is_key = false;
};

}  // namespace detail

struct SinkOptions {
  std::string job;
  std::string name;
  /// A cursor belongs to one (job_uuid, name, slot).
  std::string job_uuid;
  std::uint32_t slot = 0;
  /// The UUID and txid of each savepoint that the job descends from, the latest last.
  std::vector<std::pair<std::string, TxId>> former_jobs;
  /// The most that the sink may buffer.
  std::size_t buffer_bytes = std::size_t{16} << 20;
  /// True once the job no longer waits for the sink. A call that is waiting should throw Retry.
  std::function<bool()> cancelled = [] { return false; };
  /// Internal.
  std::vector<detail::SinkField> fields;
};

/// Exactly-once output, used from one thread. After `open` or `write` throws Retry, `open` is
/// called again with a back-off. Any other exception stops the job.
class Sink {
 public:
  using Batches = std::span<const OutputBatch* const>;

  virtual ~Sink() = default;

  /// Connects anew, shuts out any earlier writer, and returns the cursor: the last txid written.
  /// With no cursor, output resumes after what the job itself noted as delivered.
  virtual std::optional<TxId> open() = 0;

  /// For a sink that may write a batch in parts: the one after the cursor, if `open` found a part
  /// of it written. It is offered whole again.
  virtual std::optional<TxId> begun() const { return std::nullopt; }

  /// Returns the cursor as `open` would, but changes nothing and shuts out nobody. Throws if `open`
  /// would. It serves `JOB check`, and tells a restored job how far the former one had written.
  virtual std::optional<TxId> peek_cursor() { return std::nullopt; }

  /// Where the destination holds the cursor of a job with this one's name and another UUID, or
  /// nothing. A job's first run asks, since it would write that job's output again. It changes
  /// nothing, and throws as `open` does.
  virtual std::optional<std::string> find_earlier_job() { return std::nullopt; }

  /// Writes the batches, which are in txid order, atomically with the last one's txid as the
  /// cursor. It may take several such steps. A batch may have no records.
  virtual void write(Batches batches) = 0;

  /// As `write`, for a sink whose writes begin with a wait, so that later batches may as well join.
  /// It may call `gather`, which gives `batches` and any that have come since. It must then write
  /// them all, and the earlier span is no longer valid.
  virtual void write_gathering(Batches batches, const std::function<Batches()>& /*gather*/) {
    write(batches);
  }

  /// The most bytes of key, value and headers in a record. A larger one is a bad record, found
  /// before its batch commits. Called once, before `open`.
  virtual std::size_t max_record_bytes() const { return std::numeric_limits<std::size_t>::max(); }

  /// If false, a record whose value holds a line break is a bad record too.
  virtual bool takes_line_breaks() const { return true; }

  /// Whether every record must name its topic. If not, one that it was only read from is left out.
  virtual bool needs_topics() const { return false; }

  /// Throws Error, which makes a bad record, if the job may not choose this topic. It is called on
  /// any thread.
  virtual void check_topic(const std::string& /*topic*/) const {}
};

namespace detail {
using SinkFactory = std::function<std::unique_ptr<Sink>(const SinkOptions&)>;
}

}  // namespace tine
