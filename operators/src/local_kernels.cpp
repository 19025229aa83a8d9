// Operators that take one value at a time, on the thread that has it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

#include "call_pool.hpp"
#include "tine/detail/kernels.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {
namespace {

using Flags = std::array<bool, kChunkItems>;

/// Emits the runs of the chunk that are kept, so values are never copied.
void emit_kept(Operator& from, Chunk chunk, const Flags& kept) {
  for (std::size_t run = 0, at = 0; at <= chunk.size; ++at) {
    if (at < chunk.size && kept[at]) continue;
    if (run < at) from.emit(0, chunk.part(run, at));
    run = at + 1;
  }
}

/// Gives a chunk's items other origins for as long as it lives.
class OtherMetas {
 public:
  OtherMetas(Chunk chunk, std::span<Meta> room) : chunk_(chunk) {
    for (std::size_t at = 0; at < chunk.size; ++at) {
      room[at] = *chunk.meta(at);
      own_[at] = std::exchange(chunk.meta(at), &room[at]);
    }
  }
  OtherMetas(const OtherMetas&) = delete;
  OtherMetas& operator=(const OtherMetas&) = delete;
  ~OtherMetas() {
    for (std::size_t at = 0; at < chunk_.size; ++at) chunk_.meta(at) = own_[at];
  }

 private:
  Chunk chunk_;
  std::array<const Meta*, kChunkItems> own_;
};

class Transform final : public Operator {
 public:
  Transform(const OperatorSetup& setup, const Own<Transforming>& function)
      : Operator(setup), function_(function) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    walk(chunk, [&](Walk& walk) { function_->transform(walk, out_); });
    out_.flush();
  }

 private:
  Own<Transforming> function_;
  Output out_{*this, function_->output()};
};

class Filter final : public Operator {
 public:
  Filter(const OperatorSetup& setup, const Own<Judging<bool>>& keeps, bool only_looks, bool is_flat)
      : Operator(setup), keeps_(keeps), only_looks_(only_looks), is_flat_(is_flat) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    if (only_looks_ && context().on_event_time) return emit(0, chunk);
    std::fill_n(kept_.begin(), chunk.size, false);
    walk(chunk, [&](Walk& walk) { keeps_->judge(walk, kept_.data()); });
    if (!is_flat_) return emit_kept(*this, chunk, kept_);
    char* const first = copies_.room(chunk.size * chunk.stride);
    std::size_t count = 0;
    for (std::size_t at = 0; at < chunk.size; ++at) {
      if (!kept_[at]) continue;
      std::memcpy(first + count++ * chunk.stride, chunk.data + at * chunk.stride, chunk.stride);
    }
    if (count > 0) emit(0, {first, count, chunk.stride});
  }

 private:
  Own<Judging<bool>> keeps_;
  bool only_looks_;
  bool is_flat_;
  Flags kept_{};
  Buffer copies_;
};

class EventTimes final : public Operator {
 public:
  EventTimes(const OperatorSetup& setup, const Own<Judging<Time>>& time_of)
      : Operator(setup), time_of_(time_of) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    std::fill_n(has_time_.begin(), chunk.size, true);
    const auto failed = [&](std::size_t at) {
      context().threw(node_id(), *chunk.meta(at));
      has_time_[at] = false;
    };
    walk(
        chunk, [&](Walk& walk) { time_of_->judge(walk, times_.data()); }, failed);
    if (const auto& note = context().on_event_time) {
      for (std::size_t at = 0; at < chunk.size; ++at) {
        if (has_time_[at]) note(chunk.meta(at)->offset, times_[at]);
      }
      return;
    }

    const OtherMetas timed(chunk, metas_);
    std::optional<PartitionClock> clock;
    std::uint32_t partition = kNoPartition;
    const auto observe = [&](Walk& walk) {
      do {
        if (!has_time_[walk.at]) continue;
        Meta& meta = metas_[walk.at];
        meta.time = times_[walk.at];
        if (meta.partition != partition) clock.emplace(context().clock(partition = meta.partition));
        meta.watermark = clock->observe(meta.time, meta.watermark, meta.offset);
      } while (walk.next());
    };
    walk(chunk, observe, failed);
    emit_kept(*this, chunk, has_time_);
  }

 private:
  Own<Judging<Time>> time_of_;
  Flags has_time_{};
  std::array<Time, kChunkItems> times_;
  std::array<Meta, kChunkItems> metas_;
};

class Merge final : public Operator {
 public:
  using Operator::Operator;

  void push(std::size_t port, Chunk chunk) override {
    if (node().timed || !plan().nodes[node().inputs[port].node].timed) return emit(0, chunk);
    // Values with a time would always count as later than those without.
    std::vector<Meta> metas(chunk.size);
    const OtherMetas timeless(chunk, metas);
    for (Meta& meta : metas) meta.time = Time::min();
    emit(0, chunk);
  }
};

class AsyncMap final : public Operator {
 public:
  AsyncMap(const OperatorSetup& setup, std::shared_ptr<CallPool> pool, const Own<Calling>& function,
           const AsyncOptions& options)
      : Operator(setup), pool_(std::move(pool)), function_(function), options_(options) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    for (std::size_t at = 0; at < chunk.size; ++at) {
      // More are queued than can run, so that one slow call does not leave the pool idle.
      if (pending_.size() >= 4 * options_.in_flight) complete_first();
      std::shared_ptr<BlockingCall> call;
      guarded(*chunk.meta(at), [&] { call.reset(function_->prepare(chunk.part(at, at + 1))); });
      if (!call) continue;
      pending_.push_back(
          {pool_->start([call](std::size_t thread) { call->run(thread); }), call, *chunk.meta(at)});
    }
  }

  void finish() override {
    while (!pending_.empty()) complete_first();
    out_.flush();
  }

 private:
  struct Pending {
    std::shared_ptr<CallPool::Call> running;
    std::shared_ptr<BlockingCall> call;
    Meta meta;
  };

  void complete_first() {
    const Pending first = std::move(pending_.front());
    pending_.pop_front();
    guarded(first.meta, [&] {
      CallPool::wait(*first.running, options_.timeout, [&] { check_wanted(); });
      first.call->give(out_, first.meta);
    });
  }

  std::shared_ptr<CallPool> pool_;
  Own<Calling> function_;
  AsyncOptions options_;
  std::deque<Pending> pending_;
  Output out_{*this, function_->output()};
};

}  // namespace

PlanPoint add_transform(const PlanPoint& input, const Label& label,
                        const Own<Transforming>& function) {
  return input.then(label, {.make = maker<Transform>(function)});
}

PlanPoint add_filter(const PlanPoint& input, const Label& label, const Own<Judging<bool>>& keeps,
                     bool is_flat) {
  return input.then(label, {.make = maker<Filter>(keeps, false, is_flat)});
}

PlanPoint add_peek(const PlanPoint& input, const Label& label, const Own<Judging<bool>>& observe) {
  return input.then(label, {.make = maker<Filter>(observe, true, false)});
}

PlanPoint add_event_time(const PlanPoint& input, const Label& label,
                         const Own<Judging<Time>>& time_of, const EventTimeOptions& options) {
  input.plan->refuse_in_function(input.outlet, "event_time");
  const PlanNode& from = input.node();
  require(from.stage == 0 && !from.summarises && from.sources.size() == 1, label,
          "watermarks go by source partition, so call it before any shuffle or aggregate, and "
          "before merging sources");
  PlanSource& source = input.plan->sources[from.sources.begin()->first];
  require(!source.event_time, label,
          fmt::format("source \"{}\" already has its event time", source.name));
  require(options.lag >= Duration(0) && options.max_drift >= Duration(0) &&
              options.max_jump >= Duration(0) && options.idle.value_or(Duration(1)) > Duration(0),
          label, "lag, max_drift and max_jump cannot be negative, and idle must be above zero");
  source.event_time = {options.lag,      options.idle,      options.max_drift,
                       options.max_jump, options.max_ahead, input.plan->nodes.size()};
  const PlanPoint timed = input.then(label, {.make = maker<EventTimes>(time_of)});
  timed.node().timed = true;
  return timed;
}

PlanPoint add_merge(std::initializer_list<PlanPoint> inputs, const Label& label) {
  PlanNode node{.make = maker<Merge>()};
  for (const PlanPoint& other : std::span(inputs).subspan(1)) node.inputs.push_back(other.outlet);
  return inputs.begin()->then(label, std::move(node));
}

void check_async(const Label& label, const AsyncOptions& options) {
  require(options.in_flight >= 1 && options.in_flight <= 4096 && options.timeout > Duration(0),
          label, "in_flight must be from 1 to 4096, and the timeout above zero");
}

PlanPoint add_async(const PlanPoint& input, const Label& label, const Own<Calling>& function,
                    const AsyncOptions& options) {
  return input.then(label, {.make = maker<AsyncMap>(std::make_shared<CallPool>(options.in_flight),
                                                    function, options)});
}

}  // namespace tine::detail
