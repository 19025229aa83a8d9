// First error: the keys of the two sides must have the same type
#include "job.hpp"

void build(tine::Topology& topology) {
  const auto in = bids(topology);
  in.state_query(in.group_by(&Bid::bidder).persistent_aggregate("bids", tine::count()),
                 &Bid::price);
}
