#pragma once

#include <map>
#include <string>
#include <vector>

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// Notices the partitions whose silence holds event time back.
class SilenceWatch {
 public:
  /// Gives one warning for each such silence, once it has lasted a minute. `elapsed` is for how
  /// long the job has been reading since the call before.
  std::vector<std::string> warnings(const Plan& plan, const Progress& progress, Duration elapsed);
  /// At the end of the input: for each that leaves time well behind, unless it has been warned of.
  std::vector<std::string> last_warnings(const Plan& plan, const Progress& progress);

 private:
  struct Silence {
    std::int64_t offset = -1;
    Duration length{0};
    bool told = false;
  };

  /// Of those that have been silent this long, and trail by more than `least_lead`.
  std::vector<std::string> warn_of(const Plan& plan, const Progress& progress, Duration length,
                                   Duration least_lead);

  /// By partition id.
  std::vector<Silence> silences_;
};

}  // namespace tine::detail
