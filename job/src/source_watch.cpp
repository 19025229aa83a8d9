#include "source_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "startup.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

constexpr Duration kReportInterval{500};

}  // namespace

void SourceWatch::tick(Coordinator& coordinator, const Committed& committed) {
  for (std::size_t source = 0; source < job_.sources.size(); ++source) {
    for (auto& found : new_partitions(job_, source, coordinator.progress())) {
      log_info(fmt::format("source \"{}\" now reads topic {}, partition {}", found.source,
                           found.partition.topic, found.partition.number));
      coordinator.add_partition(std::move(found));
    }
  }
  if (!skipped_before_) skipped_before_ = coordinator.progress().skipped;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_report_) return;
  const auto elapsed =
      kReportInterval + std::min(ceil<Duration>(now - next_report_), kReportInterval);
  next_report_ = now + kReportInterval;
  // A job that is paused or stalled hears of no partition, silent or not.
  if (std::exchange(cuts_, coordinator.cuts()) != coordinator.cuts()) {
    std::ranges::for_each(silence_.warnings(*job_.plan, coordinator.progress(), elapsed),
                          log_warning);
  }
  report(committed);
}

void SourceWatch::finish(const Committed& committed) {
  if (!committed.view) return;
  report(committed);
  warn_of_unused_skips(*committed.progress, true);
  if (!job_.options.until_caught_up || job_.options.close_windows) return;
  std::ranges::for_each(silence_.last_warnings(*job_.plan, *committed.progress), log_warning);
}

void SourceWatch::warn_of_unused_skips(const Progress& progress, bool all) {
  if (!skipped_before_) return;
  for (std::size_t at = 0; at < job_.options.skip.size(); ++at) {
    const RecordAddress& skip = job_.options.skip[at];
    if (!progress.watermarks.contains(skip.source)) continue;
    const auto id = static_cast<std::uint32_t>(find_partition(progress, skip));
    const bool was_used = skipped_before_->contains({id, skip.offset});
    const bool is_past = progress.partitions[id].position.offset > skip.offset;
    if (!was_used && progress.skipped.contains({id, skip.offset})) continue;
    if ((!is_past && !all) || !warned_skips_.insert(at).second) continue;
    log_warning(
        fmt::format("--skip {} has not been used: {}", record_address(progress, id, skip.offset),
                    was_used  ? "an earlier run left that record out, so the flag can go"
                    : is_past ? "the job is past that offset, and has left nothing out there"
                              : "the job has not come to that offset"));
  }
}

void SourceWatch::report(const Committed& committed) {
  if (!committed.view) return;
  if (std::exchange(is_filling_, committed.progress->fill.has_value()) && !is_filling_)
    log_info("the new states are filled, and the whole job goes on");
  if (is_filling_) return;
  if (std::exchange(reported_, committed.view->txid()) == committed.view->txid()) return;
  warn_of_unused_skips(*committed.progress, false);
  for (std::size_t source = 0; source < job_.sources.size(); ++source) {
    const std::string& name = job_.plan->sources[source].name;
    std::map<Partition, Position> positions;
    for (const PartitionProgress& known : committed.progress->partitions) {
      if (known.source == name && !known.retired) positions[known.partition] = known.position;
    }
    if (job_.options.shares_offsets)
      ask_source(name, [&] { job_.sources[source]->committed(positions); });
  }
}

}  // namespace tine::detail
