// First error: merge must change its first state in place
#include "job.hpp"

struct Total {
  using State = std::int64_t;
  static void add(State& total, const Bid& bid) { total += bid.price; }
  static State merge(const State& left, const State& right) { return left + right; }
};

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).persistent_aggregate("total", Total());
}
