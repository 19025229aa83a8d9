#pragma once

#include <mutex>
#include <utility>

namespace tine::detail {

/// As std::atomic, for a type that the processor cannot store at once.
template <class T>
class Guarded {
 public:
  Guarded& operator=(T value) {
    const std::lock_guard lock(mutex_);
    value_ = std::move(value);
    return *this;
  }
  T load() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  T value_;
};

}  // namespace tine::detail
