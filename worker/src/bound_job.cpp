#include "tine/detail/bound_job.hpp"

#include <algorithm>

#include "tine/detail/exceptions.hpp"

namespace tine::detail {

bool sources_list(const BoundJob& job, std::span<const PartitionProgress> partitions) {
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

}  // namespace tine::detail
