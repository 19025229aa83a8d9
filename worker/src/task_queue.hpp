#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace tine::detail {

/// Work that any thread hands to one.
class TaskQueue {
 public:
  using Task = std::function<void()>;

  void post(Task task) {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    posted_.notify_one();
  }

  /// Runs the tasks that there are, in order, after waiting until `deadline` for the first.
  void run(std::chrono::steady_clock::time_point deadline) {
    std::vector<Task> tasks;
    {
      std::unique_lock lock(mutex_);
      posted_.wait_until(lock, deadline, [&] { return !tasks_.empty(); });
      tasks.swap(tasks_);
    }
    for (const Task& task : tasks) task();
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Task> tasks_;
};

}  // namespace tine::detail
