#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// Notices a partition whose silence holds back its source's watermark while others go on.
class SilenceWatch {
 public:
  using Clock = std::chrono::steady_clock;

  /// Gives one warning for each such silence, once it has lasted a minute.
  std::vector<std::string> warnings(const Plan& plan, const Progress& progress,
                                    Clock::time_point now);

 private:
  struct Silence {
    Partition partition;
    std::int64_t offset = -1;
    Clock::time_point since;
    /// The source's latest watermark when the silence began.
    Time lead;
    bool told = false;
  };

  /// By source, that of the partition with the earliest watermark.
  std::map<std::string, Silence> silences_;
};

}  // namespace tine::detail
