#include "end_watch.hpp"

#include <utility>

namespace tine::detail::kafka {
namespace {

constexpr std::chrono::milliseconds kBetweenLookUps{250};
constexpr std::chrono::seconds kLookUpPatience{5};
constexpr std::chrono::seconds kWatchedFor{30};

}  // namespace

EndWatch::EndWatch(Client& client, std::function<void()> wake)
    : client_(client),
      wake_(std::move(wake)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

std::optional<EndWatch::End> EndWatch::latest(const Partition& partition) {
  const std::lock_guard lock(mutex_);
  Watched& watched = watched_[partition];
  watched.wanted_at = Clock::now();
  return watched.end;
}

Clock::time_point EndWatch::ask_now(const Partition& partition) {
  const std::lock_guard lock(mutex_);
  is_awaited_ = true;
  asked_.notify_one();
  return watched_[partition].wanted_at = Clock::now();
}

void EndWatch::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    asked_.wait_for(lock, stop, kBetweenLookUps, [&] { return is_awaited_; });
    const bool was_awaited = std::exchange(is_awaited_, false);
    const auto asked_at = Clock::now();
    Offsets ends;
    for (const auto& [partition, watched] : watched_) {
      if (asked_at - watched.wanted_at < kWatchedFor) ends[partition] = RD_KAFKA_OFFSET_END;
    }
    lock.unlock();
    try {
      ends = client_.offsets_at(
          ends, {asked_at + kLookUpPatience, [&] { return stop.stop_requested(); }});
    } catch (const std::exception&) {
      ends.clear();  // A fault that matters shows in a survey or a fetch.
    }
    lock.lock();
    for (const auto& [partition, offset] : ends) {
      std::optional<End>& end = watched_[partition].end;
      const bool is_steady = end && Clock::now() - end->asked_at <= kLongestGap;
      end = {offset, asked_at, is_steady ? end->steady_since : Clock::now()};
    }
    if (was_awaited && !ends.empty()) wake_();
  }
}

}  // namespace tine::detail::kafka
