// First error: write table.changes().sink(...)
#include "job.hpp"

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).to_table("latest").sink("out", tine::json());
}
