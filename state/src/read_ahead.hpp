#pragma once

#include <algorithm>
#include <chrono>
#include <string>

namespace tine::detail {

/// Notices that one shard's keys are read in order, and says how many rows to read along with one.
class ReadAhead {
 public:
  /// A key was asked for, whether or not it had to be read.
  void note_use() { ++uses_; }

  /// For a key that must be read. Returns 0 if it should be read alone.
  std::size_t rows_from(std::string_view key, std::size_t most) {
    key = key.substr(0, kComparedBytes);
    run_ = key > last_ ? run_ + 1 : std::min<std::int64_t>(run_ + 1, 0);
    last_ = key;
    if (run_ < kLeastRun) return 0;
    rows_ = std::clamp(4 * uses_ >= rows_ ? 2 * rows_ : rows_ / 2, kFewestRows, most);
    uses_ = 0;
    return rows_;
  }

  /// The latest key, if they have been in order.
  const std::string* place() const { return run_ >= kLeastRun ? &last_ : nullptr; }

  /// A read that met a long stretch of erased rows is not tried again until that is made up for.
  void note_time(std::chrono::steady_clock::duration taken) {
    if (const std::int64_t reads = taken / kSingleRead; reads > 1000) run_ = -reads;
  }

 private:
  static constexpr std::size_t kComparedBytes = 256;
  static constexpr std::int64_t kLeastRun = 8;
  static constexpr std::size_t kFewestRows = 4;
  static constexpr std::chrono::microseconds kSingleRead{10};

  std::string last_;
  /// How many reads in a row have gone forward.
  std::int64_t run_ = 0;
  std::size_t uses_ = 0;
  std::size_t rows_ = kFewestRows;
};

}  // namespace tine::detail
