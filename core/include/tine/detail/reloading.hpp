#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tine/detail/log.hpp"
#include "tine/error.hpp"

namespace tine::detail {

/// What some files hold, read again when they change. While they cannot be used, as between the
/// writing of a certificate and of its key, the value before stays. Safe on any thread.
template <class T>
class Reloading {
 public:
  /// Throws what `load` throws.
  Reloading(std::vector<std::filesystem::path> files, std::function<T()> load)
      : files_(std::move(files)), load_(std::move(load)), stamps_(stamps()), value_(load_()) {}

  T get() const {
    const std::lock_guard lock(mutex_);
    const Stamps now = stamps();
    const bool has_changed = std::exchange(stamps_, now) != now;
    if (!has_changed && Clock::now() < retry_at_) return value_;
    try {
      value_ = load_();
      retry_at_ = Clock::time_point::max();
    } catch (const Error& error) {
      // A new owner or mode changes no stamp.
      retry_at_ = Clock::now() + std::chrono::seconds(1);
      if (has_changed)
        log_warning(std::string("a file has changed, but what it held before stays in force: ") +
                    error.what());
    }
    return value_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Stamps = std::vector<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

  Stamps stamps() const {
    Stamps all;
    std::error_code ignored;
    for (const auto& file : files_)
      all.emplace_back(last_write_time(file, ignored), file_size(file, ignored));
    return all;
  }

  const std::vector<std::filesystem::path> files_;
  const std::function<T()> load_;
  mutable std::mutex mutex_;
  mutable Stamps stamps_;
  mutable T value_;
  mutable Clock::time_point retry_at_ = Clock::time_point::max();
};

}  // namespace tine::detail
