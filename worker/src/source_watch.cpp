#include "source_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "exceptions.hpp"
#include "startup.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {

bool sources_list(const Job& job, std::span<const PartitionProgress> partitions) {
  for (std::size_t source = 0; source < job.sources.size() && !partitions.empty(); ++source) {
    const std::string& name = job.plan->sources[source].name;
    const auto listed = ask_source(name, [&] { return job.sources[source]->partitions(); });
    for (const PartitionProgress& known : partitions) {
      if (known.source != name || known.retired) continue;
      if (std::ranges::find(listed, known.partition) == listed.end()) return false;
    }
  }
  return true;
}

void SourceWatch::tick(Coordinator& coordinator, const Committed& committed) {
  for (std::size_t source = 0; source < job_.sources.size(); ++source) {
    for (auto& found : new_partitions(job_, source, coordinator.progress())) {
      log_info(fmt::format("source \"{}\" now reads topic {}, partition {}", found.source,
                           found.partition.topic, found.partition.number));
      coordinator.add_partition(std::move(found));
    }
  }
  if (std::chrono::steady_clock::now() >= next_report_) report(committed);
}

void SourceWatch::report(const Committed& committed) {
  if (!committed.view) return;
  if (std::exchange(reported_, committed.view->txid()) == committed.view->txid()) return;
  const auto now = std::chrono::steady_clock::now();
  next_report_ = now + Duration(500);
  for (const std::string& warning : silence_.warnings(*job_.plan, *committed.progress, now)) {
    log_warning(warning);
  }
  for (std::size_t source = 0; source < job_.sources.size(); ++source) {
    const std::string& name = job_.plan->sources[source].name;
    std::map<Partition, Position> positions;
    for (const PartitionProgress& known : committed.progress->partitions) {
      if (known.source == name && !known.retired) positions[known.partition] = known.position;
    }
    ask_source(name, [&] { job_.sources[source]->committed(positions); });
  }
}

}  // namespace tine::detail
