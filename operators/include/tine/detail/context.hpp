#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tine/detail/chunk.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/detail/partition_clock.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"
#include "tine/detail/row_cache.hpp"

namespace tine::detail {

/// Unwinds a batch or a call whose failure is already noted. It is no std::exception, so that the
/// handlers of user code let it pass.
struct Abandoned {};

/// A Retry after which the batch is halved, since a smaller one is likelier to succeed.
class RetryLess : public Retry {
 public:
  using Retry::Retry;
};

/// What a source's operator is given, as the one item of a chunk.
struct SourceChunk {
  std::span<const RawRecord> records;
  std::uint32_t partition = 0;
};

/// An aggregate has left its range. The batch replays `singly`, to find the record that did it.
class Overflow : public Error {
 public:
  using Error::Error;
};

/// What a thread keeps for a node through failed batches, until its worker ends: spouts and bolts.
class LastingTasks {
 public:
  virtual ~LastingTasks() = default;
  /// Called now and then while the job is deactivated.
  virtual void pause() {}
};

class ThreadMeter;

/// What an operator may spend in one batch on a state's due rows, or on fan-out.
struct FiringBudget {
  Duration time{0};
  std::size_t bytes = 0;
  std::size_t rows = 0;
};

/// The thread that an operator runs on: an executor, one that answers a DRPC call, or a probe of
/// event times. What only an executor can do throws on the others.
class Context {
 public:
  virtual ~Context() = default;

  std::size_t thread = 0;
  std::size_t threads = 1;
  /// The threads that share this one's memory.
  std::size_t first_local_thread = 0;
  std::size_t local_threads = 1;
  bool is_local(std::size_t other) const { return other - first_local_thread < local_threads; }
  std::uint32_t shards = kDefaultShards;
  // Only an executor has these four.
  FiringBudget firing;
  /// A row or a growing aggregate is rewritten whole only up to this size.
  std::size_t row_bytes = 0;
  /// The latest txid that its worker knows to have committed. It outlasts `lasting_tasks`.
  const std::atomic<TxId>* committed = nullptr;
  /// By node.
  std::map<std::size_t, std::shared_ptr<LastingTasks>> lasting_tasks;

  // Of the batch.
  TxId txid = 0;
  /// The wall clock when it was cut. It stands still while any operator is unfinished.
  Time now;
  /// Whether any thread read a record. Known once the sources have been read.
  bool has_input = false;
  /// The input has ended, and every watermark is Time::max().
  bool closing = false;
  /// As in Cut.
  bool singly = false;
  /// Set in a probe, where records are only looked at for their times, and will come again.
  std::function<void(std::int64_t offset, Time time)> on_event_time;

  /// What operators hold back in memory until their `send`. It counts towards the batch's size.
  std::size_t held_bytes = 0;
  std::uint64_t late_records = 0;
  LateDrops late_drops;
  std::uint64_t tombstones = 0;
  /// As in BatchReport.
  std::map<std::size_t, Duration> waited;
  /// The most rows that an operator may emit, and the node of the one that is running.
  std::size_t row_limit = ~std::size_t{0};
  std::atomic<std::size_t> running = 0;
  /// While set, `poll` is called between records.
  std::atomic<bool> interrupted = false;
  /// Null if nobody measures this thread.
  ThreadMeter* meter = nullptr;

  /// From now on the thread works for this node.
  void enter(std::size_t node);

  /// Throws Abandoned if the work is no longer wanted.
  virtual void poll() = 0;
  /// The operator of `node` threw the exception being handled. Returns only if it may go on with
  /// the next record.
  virtual void threw(std::size_t node, const Meta& origin) = 0;
  /// A source's operator could not decode `record`. Returns only if the policy gets past it.
  virtual void reject(std::size_t node, std::uint32_t partition, const RawRecord& record);
  /// Makes a late record a bad one. It would have been on time before the watermark `closed_at`.
  /// Returns only if the policy gets past it.
  virtual void reject_late(std::size_t node, const Meta& origin, Time closed_at);

  /// Whether a record that an operator has held since an earlier batch must be dropped.
  virtual bool is_diverted(const Meta& origin);
  /// Counts such a record as rejected, with `value` in its dead letter. If it `had_begun`, some of
  /// its matches have committed.
  virtual void divert_held(const Meta& origin, std::string_view value, bool had_begun);

  /// Whether its stamp is that of a record which this batch has read.
  virtual bool has_new_stamp(const Meta& origin) const;

  virtual RowCache& rows(std::size_t state);
  virtual OutboxWriter& outbox(std::size_t sink);
  /// By receiving thread, the bytes that this thread's operator of `node` sends it in this batch.
  virtual std::span<Buffer> outgoing(std::size_t node);
  virtual std::string_view incoming(std::size_t node, std::size_t from);

  /// What it has shuffled, held and output in this batch.
  virtual std::size_t batch_bytes() const;
  /// `node` has due rows left, and has fired only through that watermark.
  virtual void leave_unfinished(std::size_t node, Time fired_through);
  /// It has input left in this state, so its output's watermark stays where it was.
  virtual void leave_backlog(std::size_t node, std::size_t state);
  /// For a node of an earlier stage: whether any thread has left it unfinished in this batch.
  virtual bool is_unfinished(std::size_t node);

  using VisitRow = std::function<void(std::string_view key, std::string_view value)>;
  /// Whether `node` is a stored table that is giving its rows again for a fill, and must do nothing
  /// else. If so, this visits the next of them.
  virtual bool replay(std::size_t /*node*/, const VisitRow& /*visit*/) { return false; }

  /// The event time before which no more input can reach `node` on time, after this batch. Once
  /// `node` has left rows unfinished on this thread, it is the time that it has fired through.
  virtual Time watermark(std::size_t node);
  /// The same before this batch. It is behind every partition's, unless one was idle or is new.
  virtual Time watermark_before(std::size_t node);
  /// The latest event time that the sources of `node` have given. One that is not confirmed counts
  /// only if none is.
  virtual Time latest_time(std::size_t node);
  /// While closing, `node` has acted on this span of event time. Input in it is late from now on,
  /// and so is all before it, unless it lies ahead of every watermark.
  virtual void closed(std::size_t node, Time start, Time end);
  /// Progress::whole_from for the state of `node`.
  virtual Time whole_from(std::size_t node);
  /// Whether any partition that the job has read is of this topic.
  virtual bool reads_topic(std::string_view /*topic*/) const { return false; }
  /// One of this thread's partitions.
  virtual const PartitionProgress& partition(std::uint32_t id);
  /// Its clock, for one chunk of records.
  virtual PartitionClock clock(std::uint32_t partition);
};

}  // namespace tine::detail
