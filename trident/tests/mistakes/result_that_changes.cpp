// First error: result may not change the state
#include "job.hpp"

struct Total {
  using State = std::int64_t;
  static void add(State& total, const Bid& bid) { total += bid.price; }
  static State result(State& total) { return total /= 2; }
};

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).persistent_aggregate("total", Total());
}
