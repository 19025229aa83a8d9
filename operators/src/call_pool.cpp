#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "call_pool.hpp"
#include "tine/error.hpp"

namespace tine::detail {

using Clock = std::chrono::steady_clock;

class CallPool::Call {
 public:
  explicit Call(Work work) : work_(std::move(work)) {}

  void run(std::size_t thread) {
    {
      const std::lock_guard lock(mutex_);
      started_ = Clock::now();
    }
    std::exception_ptr error;
    try {
      work_(thread);
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    error_ = std::move(error);
    ended_ = Clock::now();
    done_.notify_one();
  }

  void wait(Duration timeout, const std::function<void()>& check) {
    std::unique_lock lock(mutex_);
    while (true) {
      done_.wait_for(lock, Duration(5), [&] { return ended_.has_value(); });
      if (started_ && ended_.value_or(Clock::now()) - *started_ > timeout) {
        throw Retry(fmt::format("a call took longer than its timeout of {} ms", timeout.count()));
      }
      if (ended_) break;
      check();
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  Work work_;
  std::mutex mutex_;
  std::condition_variable done_;
  std::optional<Clock::time_point> started_;
  std::optional<Clock::time_point> ended_;
  std::exception_ptr error_;
};

struct CallPool::Shared {
  std::mutex mutex;
  std::condition_variable queued;
  std::deque<std::weak_ptr<Call>> queue;
  std::size_t max_threads = 0;
  std::size_t threads = 0;
  std::size_t idle = 0;
  bool closed = false;

  void serve(std::size_t thread) {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle;
      queued.wait(lock, [&] { return closed || !queue.empty(); });
      --idle;
      if (closed) return;
      std::shared_ptr<Call> call = queue.front().lock();
      queue.pop_front();
      lock.unlock();
      if (call) call->run(thread);
      call.reset();
      lock.lock();
    }
  }
};

CallPool::CallPool(std::size_t threads) : shared_(std::make_shared<Shared>()) {
  shared_->max_threads = threads;
}

CallPool::~CallPool() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->queued.notify_all();
}

std::shared_ptr<CallPool::Call> CallPool::start(Work work) {
  auto call = std::make_shared<Call>(std::move(work));
  const std::lock_guard lock(shared_->mutex);
  // While calls are stuck, abandoned batches would otherwise leave their entries here for good.
  while (!shared_->queue.empty() && shared_->queue.front().expired()) shared_->queue.pop_front();
  shared_->queue.push_back(call);
  if (shared_->queue.size() > shared_->idle && shared_->threads < shared_->max_threads) {
    std::thread([shared = shared_, thread = shared_->threads] { shared->serve(thread); }).detach();
    ++shared_->threads;
  }
  shared_->queued.notify_one();
  return call;
}

void CallPool::wait(Call& call, Duration timeout, const std::function<void()>& check) {
  call.wait(timeout, check);
}

}  // namespace tine::detail
