// First error: sum and mean need numbers
#include "job.hpp"

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).persistent_aggregate("spend", tine::sum());
}
