#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tine/error.hpp"
#include "tine/record.hpp"

namespace tine {

struct Partition {
  std::string topic;
  std::int32_t number = 0;

  auto operator<=>(const Partition&) const = default;
  BOOST_DESCRIBE_CLASS(Partition, (), (topic, number), (), ())
};

/// Where reading resumes. It commits with each batch.
struct Position {
  /// The next offset to read.
  std::int64_t offset = 0;
  /// The source's own bytes: what it needs to resume, and to tell that the input is still the same.
  std::string token;

  bool operator==(const Position&) const = default;
  BOOST_DESCRIBE_CLASS(Position, (), (offset, token), (), ())
};

/// Where a source begins on its first run.
struct Start {
  enum class Kind { earliest, latest, time, group };
  Kind kind = Kind::earliest;
  Time time;
  std::string group;
};

/// The input is no longer what the job has been reading: expired, truncated or replaced.
class InputLost : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// Up to this many records in a row can be far ahead of the others without moving a watermark.
inline constexpr std::size_t kMaxStrays = 5;

/// Fills in each record's event time, by its offset, or Time::min() if it has none.
using TimeProbe = std::function<void(std::span<const RawRecord> records, std::span<Time> times)>;

class SchemaRegistry;

/// Whether a format reads Avro's container files.
enum class AvroFiles { refused, accepted, required };

struct CsvName {
  std::string name;
  bool required = true;
};

}  // namespace detail

struct SourceOptions {
  std::string job;
  std::string name;
  /// `Source::open` is given thread numbers below this.
  std::size_t threads = 1;
  /// The most that all of this source's readers together may hold in memory.
  std::size_t prefetch_bytes = std::size_t{64} << 20;
  /// The job ends once it has read the input that exists now.
  bool until_caught_up = false;
  /// Whether the job reads records' headers.
  bool headers = false;
  /// Internal: the fields that tine::csv expects of a file, in no order.
  std::vector<detail::CsvName> csv_columns;
  /// Internal.
  detail::AvroFiles avro_files = detail::AvroFiles::refused;
  /// Internal: null if the source has none.
  std::shared_ptr<detail::SchemaRegistry> registry;
  /// Internal: if the job gives this source event time, makes a probe for one thread.
  std::function<detail::TimeProbe()> time_probe;
  /// Internal: where nameless temporary files go.
  std::string scratch = ".";
  /// Internal: EventTimeOptions::max_jump.
  Duration max_jump{0};
  /// Call from any thread when records may have arrived. It is cheap and does not block. Readers
  /// are also polled a few times a second.
  std::function<void()> wake = [] {};
};

/// Reads one partition, on one thread. No call waits for input.
class PartitionReader {
 public:
  virtual ~PartitionReader() = default;

  /// Up to `limit` records in offset order, which stay valid until the next call to `read`.
  virtual std::span<const RawRecord> read(std::size_t limit) = 0;

  /// Just after everything that `read` has returned.
  virtual Position position() = 0;

  /// About how many records are unread. It is 0 only if none are known to be, and at least 1 while
  /// that is not known yet.
  virtual std::int64_t lag() = 0;

  /// False while its server is away, so that `lag` may be far too low. It is then shown as unknown.
  virtual bool knows_lag() { return true; }

  /// Whether `read` has returned all that the partition held when the source was made.
  virtual bool caught_up() = 0;

  /// Names a record of the latest batch for people. If empty, its topic, partition and offset do.
  virtual std::string place(std::int64_t /*offset*/) { return {}; }

  /// How long ago the server began to confirm, without a break, that there is nothing more to read,
  /// and how long ago it last did. Both are 0 if it does not. Only then can the partition be idle.
  struct Quiet {
    Duration since = Duration::max();
    Duration until{0};
  };
  virtual Quiet quiet() { return {}; }

  // Marks let a stream wait for the tables that it looks up. The defaults go by `lag`.

  /// Begins to find where the partition ends now. `wake` is called when that is known.
  virtual void mark() { mark_ = position().offset + lag(); }

  enum class Mark { unset, sought, ahead, reached };
  /// How far the latest mark has come.
  virtual Mark mark_state() {
    return position().offset >= mark_ || lag() == 0 ? Mark::reached : Mark::ahead;
  }

  /// Like `read`, but gives nothing past the mark, which is known.
  virtual std::span<const RawRecord> read_to_mark(std::size_t limit) {
    const std::int64_t left = mark_ - position().offset;
    if (left <= 0) return {};
    return read(std::min(limit, static_cast<std::size_t>(left)));
  }

 private:
  std::int64_t mark_ = 0;
};

/// Replayable input. Readers are opened and used on the executor threads, and are destroyed before
/// the source. All but `open` and `with_news` is called from one other thread. Any exception stops
/// the job, so a source waits out a server that is away by returning no records.
class Source {
 public:
  virtual ~Source() = default;

  /// Called at start, when it may wait, and then a few times a second, when it must not.
  virtual std::vector<Partition> partitions() = 0;

  /// Where to begin a partition that the job has never read.
  virtual Position start(const Partition& partition, const Start& start) = 0;

  /// Reads on from `position`. This is called again after each failed batch, once the partition's
  /// former reader is destroyed. It or the reader throws InputLost if `position` no longer holds.
  virtual std::unique_ptr<PartitionReader> open(const Partition& partition,
                                                const Position& position, std::size_t thread) = 0;

  /// `position` if it still holds, or else the nearest that does. For an operator who accepts a
  /// loss.
  virtual Position recover(const Partition& /*partition*/, const Position& position) {
    return position;
  }

  /// Hears of committed positions, at most a few times a second and once more at the end.
  virtual void committed(const std::map<Partition, Position>& /*positions*/) {}

  /// Whether reading a partition from its start again gives each record the offset that it had.
  /// `--fill` needs that. `after_loss` says whether `recover` may have moved a position.
  virtual bool keeps_order(bool /*after_loss*/) const { return true; }

  /// For `JOB check`: whether `recover` would move the position.
  virtual bool has_lost(const Partition& partition, const Position& position) {
    return recover(partition, position) != position;
  }

  /// For a source with many silent partitions. On an executor's thread, it names those opened there
  /// whose readers may have records, or may have moved, since they were last read. A batch then
  /// asks only these, though all are still polled a few times a second. By default every batch asks
  /// all.
  virtual std::optional<std::vector<Partition>> with_news(std::size_t /*thread*/) {
    return std::nullopt;
  }
};

namespace detail {
using SourceFactory = std::function<std::unique_ptr<Source>(const SourceOptions&)>;
}

}  // namespace tine
