#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tine::detail {

/// Work that any thread hands to one.
class TaskQueue {
 public:
  using Task = std::function<void()>;
  static constexpr std::chrono::steady_clock::time_point kNoWait{};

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
      if (deadline != kNoWait) posted_.wait_until(lock, deadline, [&] { return !tasks_.empty(); });
      tasks.swap(tasks_);
    }
    for (const Task& task : tasks) task();
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Task> tasks_;
};

/// A thread that runs tasks in order. Those that have not begun when it is destroyed are dropped.
class TaskThread {
 public:
  explicit TaskThread(const char* name)
      : thread_([this, name](const std::stop_token& stop) {
          pthread_setname_np(pthread_self(), name);
          const std::stop_callback interrupt(stop, [this] { tasks_.post([] {}); });
          while (!stop.stop_requested())
            tasks_.run(std::chrono::steady_clock::now() + std::chrono::hours(1));
        }) {}

  void post(TaskQueue::Task task) {
    tasks_.post([stop = thread_.get_stop_token(), run = std::move(task)] {
      if (!stop.stop_requested()) run();
    });
  }

 private:
  TaskQueue tasks_;
  std::jthread thread_;
};

}  // namespace tine::detail
