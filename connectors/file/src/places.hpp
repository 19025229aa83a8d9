#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

namespace tine::detail {

/// Remembers the file and line of recent records.
class Places {
 public:
  void note(std::int64_t offset, const std::shared_ptr<const std::string>& file, const char* unit,
            std::uint64_t line) {
    if (!runs_.empty() && runs_.back().file == file && runs_.back().line_of(offset) == line) return;
    if (runs_.size() == kMaxRuns) runs_.pop_front();
    runs_.push_back({offset, line, file, unit});
  }

  std::string find(std::int64_t offset) const {
    const auto after = std::ranges::upper_bound(runs_, offset, {}, &Run::offset);
    if (after == runs_.begin()) return {};
    const Run& run = *std::prev(after);
    return fmt::format("{} {} {}", *run.file, run.unit, run.line_of(offset));
  }

 private:
  static constexpr std::size_t kMaxRuns = std::size_t{1} << 17;

  /// Records on consecutive lines.
  struct Run {
    std::int64_t offset;
    std::uint64_t line;
    std::shared_ptr<const std::string> file;
    const char* unit;

    std::uint64_t line_of(std::int64_t later) const {
      return line + static_cast<std::uint64_t>(later - offset);
    }
  };
  std::deque<Run> runs_;
};

}  // namespace tine::detail
