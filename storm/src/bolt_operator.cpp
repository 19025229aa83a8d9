#include <fmt/core.h>

#include <algorithm>

#include "bolt_task.hpp"
#include "operators.hpp"
#include "tine/detail/log.hpp"

namespace tine::storm {
namespace {

using detail::Context;

/// How often a batch that waits for acks looks at the clock, and checks that it is still wanted.
constexpr Duration kPoll{10};
constexpr std::size_t kTuplesBetweenDrains = 32;
constexpr auto kBetweenWarnings = std::chrono::seconds(10);

/// One thread's tasks of one bolt.
struct BoltTasks final : detail::LastingTasks {
  ~BoltTasks() override {
    {
      const std::lock_guard lock(outflow.mutex);
      outflow.closing = true;
    }
    outflow.room.notify_all();
    by_index.clear();
  }

  void forget() {
    for (auto& [index, task] : by_index) task.forget();
    const std::lock_guard lock(outflow.mutex);
    outflow.emitted.clear();
    outflow.failed.clear();
  }

  Outflow outflow;
  std::map<std::size_t, BoltTask> by_index;
  std::optional<Clock::time_point> next_tick;
  TxId prepared_in = 0;
  std::uint64_t failed_tuples = 0;
  Clock::time_point next_warning;
};

/// While it lasts, the tasks may use the batch's state and emit without limit.
class Turn {
 public:
  Turn(Outflow& outflow, Context& context) : outflow_(outflow) {
    const std::lock_guard lock(outflow_.mutex);
    outflow_.context = &context;
    outflow_.executor = std::this_thread::get_id();
    outflow_.room.notify_all();
  }
  Turn(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(outflow_.mutex);
    outflow_.context = nullptr;
    outflow_.executor = {};
  }

 private:
  Outflow& outflow_;
};

/// Sends each tuple to its task's thread. There it executes them, and holds the batch open until
/// each is acked, has failed or has timed out.
class BoltOperator final : public detail::Operator {
 public:
  BoltOperator(const detail::OperatorSetup& setup, const Graph& graph, const Component& bolt)
      : Operator(setup), graph_(graph), bolt_(bolt) {
    for (std::size_t task = 0; task < bolt.tasks; ++task) {
      threads_.push_back(thread_of(bolt, task, context()));
    }
    const auto make = [] { return std::make_shared<BoltTasks>(); };
    // Exactly once, nothing of a failed attempt may stay in a bolt's memory.
    tasks_ = graph.options.delivery == Delivery::exactly_once
                 ? make()
                 : kept<BoltTasks>(context(), node_id(), make);
    // What `prepare` put into a state was rolled back with its batch.
    if (!bolt.states.empty() && tasks_->prepared_in > *context().committed) {
      context().lasting_tasks[node_id()] = tasks_ = make();
    }
    tasks_->forget();
  }

  void push(std::size_t /*port*/, detail::Chunk chunk) override {
    const std::span<detail::Buffer> outgoing = context().outgoing(node_id());
    for (const auto& [meta, emission] : chunk.items<Emission>()) {
      bytes_.clear();
      for (const TaskId target : emission.targets) {
        if (!bolt_.has_task(target)) continue;
        if (bytes_.empty()) encode(emission);
        const auto index = static_cast<std::size_t>(target - bolt_.first_task);
        detail::Buffer& out = outgoing[threads_[index]];
        char* const at = out.room(detail::kMaxVarintBytes + bytes_.size());
        out.end_at(detail::write_bytes(detail::write_varint(at, index), bytes_));
      }
    }
  }

  void finish() override {
    if (std::ranges::count(threads_, context().thread) == 0) return;
    const Turn turn(tasks_->outflow, context());
    if (tasks_->by_index.empty()) tasks_->prepared_in = context().txid;
    for (std::size_t index = 0; index < threads_.size(); ++index) {
      if (threads_[index] != context().thread) continue;
      tasks_->by_index.try_emplace(index, graph_, bolt_, index, tasks_->outflow);
    }
    execute_input();
    await_acks();

    Duration longest{0};
    for (auto& [index, task] : tasks_->by_index) {
      longest = std::max(longest, std::chrono::duration_cast<Duration>(task.end_batch()));
    }
    if (longest > Duration(0)) context().waited[node().stage] += longest;
  }

 private:
  void encode(const Emission& emission) {
    detail::put_varint(bytes_, emission.stream);
    detail::encode_value(emission.tuple.task(), bytes_);
    detail::encode_value(emission.lineage, bytes_);
    put_values(emission.tuple.values(), bytes_);
  }

  void execute_input() {
    std::size_t executed = 0;
    std::optional<Root> first;
    mixed_ = false;
    for (std::size_t from = 0; from < context().threads; ++from) {
      for (detail::ByteReader in(context().incoming(node_id(), from)); !in.done();) {
        BoltTask& task = tasks_->by_index.at(in.varint());
        const std::size_t stream = in.varint();
        const auto sender = detail::read_value<TaskId>(in);
        auto lineage = detail::read_value<Lineage>(in);
        Values values = read_values(in);
        const Root origin = lineage.origin;
        if (!first) first = origin;
        mixed_ |= origin != first;
        guarded(lineage.meta(), [&] {
          try {
            task.execute(stream, sender, std::move(values), std::move(lineage));
          } catch (const detail::RetryLess& retry) {
            replay_batch({{.origin = origin}, retry.what()});
          }
        });
        if (++executed % kTuplesBetweenDrains != 0) continue;
        tick_if_due();
        drain();
      }
    }
  }

  void await_acks() {
    Outflow& outflow = tasks_->outflow;
    tick_if_due();
    while (!all_settled()) {
      drain();
      {
        std::unique_lock lock(outflow.mutex);
        outflow.arrived.wait_for(lock, kPoll, [&] { return outflow.news; });
        outflow.news = false;
      }
      check_wanted();
      // Ticks must not keep a batch open by themselves, however long a child takes over them.
      if (std::ranges::any_of(tasks_->by_index,
                              [](auto& task) { return task.second.owes_acks(); })) {
        tick_if_due();
      }
    }
    drain();
  }

  bool all_settled() {
    bool settled = true;
    for (auto& [index, task] : tasks_->by_index) settled &= task.settle();
    return settled;
  }

  void tick_if_due() {
    if (!bolt_.tick) return;
    const auto now = Clock::now();
    if (now < tasks_->next_tick) return;
    if (!std::exchange(tasks_->next_tick, now + *bolt_.tick)) return;
    for (auto& [index, task] : tasks_->by_index) task.tick();
  }

  void drain() {
    std::vector<FailedTuple> failed;
    {
      const std::lock_guard lock(tasks_->outflow.mutex);
      emitted_.swap(tasks_->outflow.emitted);
      failed.swap(tasks_->outflow.failed);
    }
    for (const FailedTuple& tuple : failed) {
      for (const Root& root : tuple.lineage.roots) {
        if (root.partition == detail::kNoPartition) replay_batch(tuple);
        failed_roots_.add<Root>(root, &detail::kNoOrigin);
      }
    }
    failed_roots_.flush();
    if (!failed.empty()) warn_of(failed);
    for (Emission& emission : emitted_) out_.add<Emission>(std::move(emission), &detail::kNoOrigin);
    emitted_.clear();
    out_.flush();
  }

  void warn_of(const std::vector<FailedTuple>& failed) {
    tasks_->failed_tuples += failed.size();
    const auto now = Clock::now();
    if (now < tasks_->next_warning) return;
    tasks_->next_warning = now + kBetweenWarnings;
    detail::log_warning(fmt::format("{}, and its spout is told; failed on this thread so far: {}",
                                    failed.front().cause, tasks_->failed_tuples));
  }

  [[noreturn]] void replay_batch(const FailedTuple& tuple) {
    const Root& origin = tuple.lineage.origin;
    if (origin.partition == detail::kNoPartition) throw detail::RetryLess(tuple.cause);
    const detail::PartitionProgress& from = context().partition(origin.partition);
    const char* const advice =
        mixed_ ? "Another record may be at fault, which smaller replays will show. Only if that "
                 "one always fails"
               : "If that record always fails";
    throw detail::RetryLess(
        fmt::format("{0}; it came from {1}:{2}@{3}. {4}, add: --skip {1}:{2}@{3}", tuple.cause,
                    from.source, from.partition.number, origin.offset, advice));
  }

  const Graph& graph_;
  const Component& bolt_;
  /// By task.
  std::vector<std::size_t> threads_;
  std::shared_ptr<BoltTasks> tasks_;
  /// Its input has come from several records, and a bolt may fail all that it holds together.
  bool mixed_ = false;
  std::string bytes_;
  std::vector<Emission> emitted_;
  detail::Output out_{*this, detail::item_type<Emission>()};
  detail::Output failed_roots_{*this, detail::item_type<Root>(), kFailedRoots};
};

}  // namespace

MadeOperator bolt_operator(const detail::OperatorSetup& setup, const Graph& graph,
                           const Component& bolt) {
  return std::make_unique<BoltOperator>(setup, graph, bolt);
}

}  // namespace tine::storm
