#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace tine::detail {

/// Handles the process's signals while it lives. Until there is something to stop, SIGTERM and
/// SIGINT exit with 0 at once, which is as safe as a crash is. After that the first one asks for a
/// stop, and one that comes a second or more later ends the process.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();

  /// `stop` is called on another thread. Once this returns, the one before it is never called.
  void on_stop(std::function<void()> stop);

 private:
  void watch();

  std::map<int, struct sigaction> former_;
  std::mutex mutex_;
  std::function<void()> stop_;
  bool ending_ = false;
  std::thread watcher_;
};

}  // namespace tine::detail
