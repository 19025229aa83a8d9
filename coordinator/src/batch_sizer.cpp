#include "tine/detail/batch_sizer.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostRecords = std::size_t{1} << 22;
constexpr Duration kBacklogBatch = 500ms;
/// About what a small batch takes to commit.
constexpr Duration kCommitTime = 5ms;
constexpr std::int64_t kMostGrowth = 4;

}  // namespace

BatchSizer::BatchSizer(Duration latency, Duration batch_timeout, std::size_t first_records)
    : spacing_(std::max(latency / 2 - kCommitTime, 0ms)),
      longest_(std::max(std::min(kBacklogBatch, batch_timeout / 8), 1ms)),
      max_records_(first_records) {}

Duration BatchSizer::spacing_after(const BatchReport& report) const {
  return report.has_more ? 0ms : spacing_;
}

void BatchSizer::on_processed(const BatchReport& report, Duration took) {
  for (const auto& [stage, time] : report.waited) took -= time;
  // Some of a batch's time does not depend on its records, so a little over is no cause to shrink.
  if (report.oversized || took > 2 * longest_) {
    const auto read = report.counters.find("records");
    if (read != report.counters.end()) shrink(read->second, 2);
  } else if (report.full && took < longest_) {
    const std::size_t fitting =
        max_records_ * static_cast<std::size_t>(longest_.count()) /
        static_cast<std::size_t>(std::max(took, longest_ / kMostGrowth + 1ms).count());
    max_records_ = std::min(kMostRecords, std::max(fitting, max_records_ + 1));
  }
}

void BatchSizer::shrink(std::size_t records, std::size_t divisor) {
  max_records_ = std::max<std::size_t>(1, std::min(max_records_, records) / divisor);
}

}  // namespace tine::detail
