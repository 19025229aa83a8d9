#include "snapshot_uploader.hpp"

#include <fmt/core.h>

#include <utility>

#include "tine/detail/log.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr auto kUploadPause = std::chrono::seconds(1);
constexpr auto kUploadWarningInterval = std::chrono::minutes(1);

}  // namespace

SnapshotUploader::SnapshotUploader(Callbacks callbacks, Location previous)
    : callbacks_(std::move(callbacks)),
      previous_(std::move(previous)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void SnapshotUploader::offer(std::unique_ptr<Capture> capture, bool must_stand_alone) {
  const std::lock_guard lock(mutex_);
  next_.swap(capture);
  checks_next_ |= must_stand_alone;
  offered_.notify_one();
}

void SnapshotUploader::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "tine-snapshots");
  std::chrono::steady_clock::time_point next_warning;
  std::unique_lock lock(mutex_);
  while (offered_.wait(lock, stop, [&] { return next_ != nullptr; }) && !stop.stop_requested()) {
    std::unique_ptr<Capture> capture = std::move(next_);
    const bool checks = std::exchange(checks_next_, false);
    lock.unlock();
    try {
      if (!write(*capture, checks, [stop] { return stop.stop_requested(); })) return;
      capture.reset();
    } catch (const std::exception& trouble) {
      if (checks && dynamic_cast<const Retry*>(&trouble) == nullptr)
        return callbacks_.on_failure(std::current_exception());
      if (const auto now = std::chrono::steady_clock::now();
          now >= next_warning && !stop.stop_requested()) {
        next_warning = now + kUploadWarningInterval;
        log_warning(fmt::format("the {} until a snapshot can be written: {}",
                                checks ? "job waits" : "delta log grows", trouble.what()));
      }
    }
    lock.lock();
    if (!capture) continue;
    checks_next_ |= checks;
    if (!next_) next_ = std::move(capture);
    offered_.wait_for(lock, stop, kUploadPause, [] { return false; });
  }
}

bool SnapshotUploader::write(const Capture& capture, bool must_stand_alone,
                             const Cancelled& cancelled) {
  const Location place = callbacks_.place_of(capture.txid()).until(cancelled);
  if (!previous_.empty() && previous_ == place) {
    callbacks_.on_written(capture.txid());
    return true;
  }
  if (must_stand_alone && !previous_.empty()) {
    try {
      check_snapshot_contents(previous_.until(cancelled));
    } catch (const Error& error) {
      log_warning(fmt::format("{}; the next snapshot is a whole new copy", error.what()));
      previous_ = {};
    }
  }
  if (const std::exception_ptr damage = capture.write(place, previous_.until(cancelled))) {
    callbacks_.on_failure(damage);
    return false;
  }
  previous_ = place;
  callbacks_.on_written(capture.txid());
  return true;
}

}  // namespace tine::detail
