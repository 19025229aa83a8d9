#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace tine::simulator {

using Millis = std::int64_t;

/// Virtual time, and what is to happen in it. Events of one instant run in the order given.
class Clock {
 public:
  /// Whose events they are. They wait while it is paused, and are dropped once it is gone.
  struct Owner {
    const Millis* paused_until = nullptr;
    bool alive = true;
  };

  Millis now() const { return now_; }
  std::chrono::steady_clock::time_point instant() const {
    return std::chrono::steady_clock::time_point(std::chrono::milliseconds(now_));
  }

  void after(Millis delay, std::function<void()> action, std::shared_ptr<Owner> owner = {}) {
    events_.push_back({now_ + delay, ++count_, std::move(owner), std::move(action)});
    std::ranges::push_heap(events_, later);
  }

  void run_for(Millis span) {
    const Millis end = now_ + span;
    while (!events_.empty() && events_.front().at <= end) {
      std::ranges::pop_heap(events_, later);
      Event event = std::move(events_.back());
      events_.pop_back();
      now_ = event.at;
      if (event.owner && !event.owner->alive) continue;
      if (event.owner && *event.owner->paused_until > now_) {
        after(*event.owner->paused_until - now_, std::move(event.action), event.owner);
      } else {
        event.action();
      }
    }
    now_ = end;
  }

 private:
  struct Event {
    Millis at;
    std::uint64_t number;
    std::shared_ptr<Owner> owner;
    std::function<void()> action;
  };
  static constexpr auto later = [](const Event& one, const Event& other) {
    return one.at != other.at ? one.at > other.at : one.number > other.number;
  };

  Millis now_ = 0;
  std::uint64_t count_ = 0;
  std::vector<Event> events_;
};

/// The events of one object on a machine. They end with it.
class Timers {
 public:
  Timers(Clock& clock, const Millis& paused_until)
      : clock_(clock), owner_(std::make_shared<Clock::Owner>(Clock::Owner{&paused_until})) {}
  Timers(const Timers&) = delete;
  ~Timers() { owner_->alive = false; }

  void after(Millis delay, std::function<void()> action) {
    clock_.after(delay, std::move(action), owner_);
  }

 private:
  Clock& clock_;
  std::shared_ptr<Clock::Owner> owner_;
};

}  // namespace tine::simulator
