#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "client.hpp"

namespace tine::detail::kafka {

/// Asks the brokers where partitions end, on a thread of its own. Thread-safe.
class EndWatch {
 public:
  struct End {
    /// The last stable offset, at some moment after `asked_at`.
    std::int64_t offset = 0;
    Clock::time_point asked_at;
    /// Since then, the answers have come without a break.
    Clock::time_point steady_since;
  };

  /// An answer or a question that takes longer is a break.
  static constexpr std::chrono::seconds kLongestGap{1};

  /// `wake` is called with each answer that `ask_now` waits for.
  EndWatch(Client& client, std::function<void()> wake);

  /// The latest answer, if any. For a while after this call, it is renewed a few times a second.
  std::optional<End> latest(const Partition& partition);
  /// Has the partition looked up at once, and returns the least `asked_at` that can have.
  Clock::time_point ask_now(const Partition& partition);

 private:
  struct Watched {
    Clock::time_point wanted_at;
    std::optional<End> end;
  };

  void watch(const std::stop_token& stop);

  Client& client_;
  std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable_any asked_;
  std::map<Partition, Watched> watched_;
  bool is_awaited_ = false;
  std::jthread thread_;
};

}  // namespace tine::detail::kafka
