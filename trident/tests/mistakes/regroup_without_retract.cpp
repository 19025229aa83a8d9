// First error: its aggregator needs retract
#include "job.hpp"

void build(tine::Topology& topology) {
  bids(topology)
      .group_by(&Bid::bidder)
      .to_table("latest")
      .group_by(&Bid::bidder)
      .persistent_aggregate("highest", tine::max(&Bid::price));
}
