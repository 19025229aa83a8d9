// First error: add must change the state in place
#include "job.hpp"

struct Total {
  using State = std::int64_t;
  static State add(State total, const Bid& bid) { return total + bid.price; }
};

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).persistent_aggregate("total", Total());
}
