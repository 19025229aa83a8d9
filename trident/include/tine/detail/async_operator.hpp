#pragma once

#include <deque>

#include "tine/detail/builder.hpp"
#include "tine/options.hpp"

namespace tine::detail {

/// Up to a fixed number of threads, started as they are needed, for calls that block. A call that
/// never returns keeps its thread, and outlives the pool.
class CallPool {
 public:
  class Call;
  /// `run` is given its thread's number, which is below the pool's size.
  using Work = std::function<void(std::size_t thread)>;

  explicit CallPool(std::size_t threads);
  CallPool(const CallPool&) = delete;
  CallPool& operator=(const CallPool&) = delete;
  ~CallPool();

  /// If the handle is dropped before a thread is free, the work is not done.
  std::shared_ptr<Call> start(Work work);

  /// Rethrows what the call threw, or throws Retry if it runs for longer than `timeout`. Calls
  /// `check` every few milliseconds.
  static void wait(Call& call, Duration timeout, const std::function<void()>& check);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

template <class T, class F>
class AsyncMap final : public Operator {
 public:
  using Out = Owned<ResultOf<F, T>>;

  /// Each thread of the pool has its own copy of the function.
  AsyncMap(const OperatorSetup& setup, std::shared_ptr<CallPool> pool,
           std::shared_ptr<std::vector<F>> functions, AsyncOptions options)
      : Operator(setup),
        pool_(std::move(pool)),
        functions_(std::move(functions)),
        options_(options) {
    require_owned<Owned<T>>();
    require_owned<Out>();
  }

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    for (const Item<T>& item : chunk<T>(items, count)) {
      // More are queued than can run, so that one slow call does not leave the pool idle.
      if (pending_.size() >= 4 * options_.in_flight) complete_first();
      auto result = std::make_shared<std::optional<Out>>();
      auto call = pool_->start(
          [functions = functions_, input = Owned<T>(item.value), result](std::size_t thread) {
            result->emplace(std::invoke((*functions)[thread], static_cast<const T&>(input)));
          });
      pending_.push_back({std::move(call), std::move(result), *item.meta});
    }
  }

  void finish() override {
    while (!pending_.empty()) complete_first();
    out_.flush();
  }

 private:
  struct Pending {
    std::shared_ptr<CallPool::Call> call;
    std::shared_ptr<std::optional<Out>> result;
    Meta meta;
  };

  void complete_first() {
    const Pending first = std::move(pending_.front());
    pending_.pop_front();
    guarded(first.meta, [&] {
      CallPool::wait(*first.call, options_.timeout, [&] { check_wanted(); });
      out_.add_copying(std::move(**first.result), first.meta);
    });
  }

  std::shared_ptr<CallPool> pool_;
  std::shared_ptr<std::vector<F>> functions_;
  AsyncOptions options_;
  std::deque<Pending> pending_;
  Output<Out> out_{*this};
};

}  // namespace tine::detail
