#pragma once

#include <functional>
#include <memory>

#include "tine/time.hpp"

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

}  // namespace tine::detail
