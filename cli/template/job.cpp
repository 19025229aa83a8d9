#include "job.hpp"

void build(tine::Topology& topology) {
  topology.source("sentences", tine::text())
      .flat_map(tine::split_words)
      .group_by()
      .persistent_aggregate("counts", tine::count());
}
