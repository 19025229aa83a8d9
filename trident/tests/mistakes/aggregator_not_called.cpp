// First error: for a built-in one, call it
#include "job.hpp"

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).persistent_aggregate("bids", tine::count);
}
