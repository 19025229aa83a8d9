#include "stop_signals.hpp"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <optional>

#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// A signal to a process and to its group arrives twice, and is one request.
constexpr auto kSameRequest = std::chrono::seconds(1);
constexpr int kKilledBySignal = 128;

// Posting is one of the few things that a handler may do.
sem_t arrivals;
std::atomic<int> latest_signal;

void note_signal(int signal) {
  const int saved = errno;
  latest_signal = signal;
  sem_post(&arrivals);
  errno = saved;
}

}  // namespace

StopSignals::StopSignals() {
  sem_init(&arrivals, 0, 0);
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = note_signal;
  for (const int signal : {SIGTERM, SIGINT}) sigaction(signal, &action, &former_[signal]);
  // The write then fails with an error, which can be reported.
  action.sa_handler = SIG_IGN;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaction(signal, &action, &former_[signal]);
  watcher_ = std::thread([this] { watch(); });
}

StopSignals::~StopSignals() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  sem_post(&arrivals);
  watcher_.join();
  for (const auto& [signal, action] : former_) sigaction(signal, &action, nullptr);
}

void StopSignals::on_stop(std::function<void()> stop) {
  const std::lock_guard lock(mutex_);
  stop_ = std::move(stop);
}

void StopSignals::watch() {
  std::optional<Clock::time_point> asked;
  while (true) {
    if (sem_wait(&arrivals) != 0) continue;
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    if (!stop_) {
      log_info("stopped during start-up");
      std::_Exit(0);
    }
    if (!asked) {
      asked = Clock::now();
      log_info("stopping after the batches in flight; a second signal stops at once");
      stop_();
    } else if (Clock::now() - *asked >= kSameRequest) {
      log_warning("stopped at once; the next run goes on from the last commit");
      std::_Exit(kKilledBySignal + latest_signal);
    }
  }
}

}  // namespace tine::detail
