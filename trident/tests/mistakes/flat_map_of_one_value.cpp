// First error: flat_map's function must return a range or an optional
#include "job.hpp"

void build(tine::Topology& topology) { bids(topology).flat_map(&Bid::price); }
