#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tine/detail/item.hpp"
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

/// What an operator may spend on one state's due rows in one batch.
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
  // Only an executor has these three.
  FiringBudget firing;
  /// The latest txid that its worker knows to have committed. It outlasts `lasting_tasks`.
  const std::atomic<TxId>* committed = nullptr;
  /// By node.
  std::map<std::size_t, std::shared_ptr<LastingTasks>> lasting_tasks;

  // Of the batch.
  TxId txid = 0;
  /// The wall clock when it was cut.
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
  /// Counts such a record as rejected, with `value` in its dead letter.
  virtual void divert_held(const Meta& origin, std::string_view value);

  virtual RowCache& rows(std::size_t state);
  virtual OutboxWriter& outbox(std::size_t sink);
  /// By receiving thread, the bytes that this thread's operator of `node` sends it in this batch.
  virtual std::span<Buffer> outgoing(std::size_t node);
  virtual std::string_view incoming(std::size_t node, std::size_t from);

  /// What it has shuffled, held and output in this batch.
  virtual std::size_t batch_bytes() const;
  /// `node` has due rows left, and has fired only through that watermark.
  virtual void leave_unfinished(std::size_t node, Time fired_through);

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
  /// One of this thread's partitions.
  virtual const PartitionProgress& partition(std::uint32_t id);
  /// Its clock, for one chunk of records.
  virtual PartitionClock clock(std::uint32_t partition);
};

struct OperatorSetup {
  Context& context;
  const Plan& plan;
  std::size_t node;
};

/// One thread's instance of a plan node. After a failed batch it is destroyed and made anew, so it
/// need not clean up. Between batches it keeps nothing that matters outside its rows.
class Operator {
 public:
  explicit Operator(const OperatorSetup& setup)
      : context_(setup.context), plan_(setup.plan), node_(setup.node) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// Takes `count` of the Item<T> that the port carries.
  virtual void push(std::size_t port, const void* items, std::size_t count) = 0;
  /// If its node shuffles: this thread has no more input for it in this batch.
  virtual void send() {}
  /// All of the batch's input has arrived, from every thread.
  virtual void finish() {}

  void connect(std::size_t output, Operator& target, std::size_t port);

  /// Gathers what an operator emits into chunks. `flush` it before the values' views expire.
  template <class T>
  class Output {
   public:
    explicit Output(Operator& owner, std::size_t output = 0) : owner_(owner), output_(output) {}
    Output(Output&&) noexcept = default;
    ~Output() {
      if (room_) clear();
    }

    /// `meta` must last until the flush.
    template <class Value>
    [[gnu::always_inline]] void add(Value&& value, const Meta* meta) {
      Item<T>* const item = end_;
      new (item) Item<T>{T(std::forward<Value>(value)), meta};
      end_ = item + 1;
      if (item + 1 == room_->items + kChunkItems) flush();
    }

    template <class Value>
    [[gnu::always_inline]] void add_copying(Value&& value, const Meta& meta) {
      add(std::forward<Value>(value), new (room_->metas + (end_ - room_->items)) Meta(meta));
    }

    [[gnu::noinline]] void flush() {
      try {
        if (end_ != room_->items)
          owner_.emit(output_, room_->items, static_cast<std::size_t>(end_ - room_->items));
      } catch (...) {
        clear();
        throw;
      }
      clear();
    }

   private:
    /// Values are made in place. A vector would copy each, and check for room twice.
    struct Room {
      Room() {}   // NOLINT(modernize-use-equals-default)
      ~Room() {}  // NOLINT(modernize-use-equals-default)
      union {
        Item<T> items[kChunkItems];
      };
      union {
        Meta metas[kChunkItems];
      };
    };

    void clear() { std::destroy(room_->items + 0, std::exchange(end_, room_->items)); }

    Operator& owner_;
    std::size_t output_;
    std::unique_ptr<Room> room_ = std::make_unique<Room>();
    Item<T>* end_ = room_->items;
  };

 protected:
  Context& context() const { return context_; }
  std::size_t node_id() const { return node_; }
  const PlanNode& node() const { return plan_.nodes[node_]; }
  const Plan& plan() const { return plan_; }

  template <class T>
  static Chunk<T> chunk(const void* items, std::size_t count) {
    return {static_cast<const Item<T>*>(items), count};
  }

  bool has_readers(std::size_t output = 0) const {
    return output < outputs_.size() && !outputs_[output].empty();
  }
  void emit(std::size_t output, const void* items, std::size_t count);

  /// Gives a late item to `output` if the job takes that. If not, it drops the item if the job says
  /// so, or else makes it a bad record. `closed_at` is as for Context::reject_late.
  template <class T>
  void set_aside_late(const Item<T>& item, std::size_t output, Time closed_at) {
    if (count_late(*item.meta, output, closed_at)) emit(output, &item, 1);
  }
  bool rejects_late(std::size_t output) const { return !has_readers(output) && !node().drops_late; }

  void check_wanted() const {
    if (context_.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
      context_.poll();
    }
  }

  /// Runs user code, blaming what it throws on `origin`.
  template <class Action>
  void guarded(const Meta& origin, Action action) {
    try {
      check_wanted();
      action();
    } catch (...) {
      context_.threw(node_, origin);
    }
  }

  template <class T, class Action>
  void each(Chunk<T> items, Action action) {
    for (const Item<T>& item : items) guarded(*item.meta, [&] { action(item); });
  }

 private:
  struct Target {
    Operator* reader;
    std::size_t port;
  };

  /// Returns whether `output` takes it.
  bool count_late(const Meta& origin, std::size_t output, Time closed_at);

  Context& context_;
  const Plan& plan_;
  std::size_t node_;
  std::vector<std::vector<Target>> outputs_;
  std::size_t emitted_ = 0;
};

}  // namespace tine::detail
