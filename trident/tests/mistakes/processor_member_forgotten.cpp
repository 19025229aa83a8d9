// First error: BOOST_DESCRIBE_STRUCT leaves out a member
#include "job.hpp"

struct Watch {
  using Key = std::string;
  using Output = Bid;

  std::int64_t seen = 0;
  tine::List<Bid> recent;

  void on_record(const Bid& bid, tine::Scope<Watch>& scope);
};
BOOST_DESCRIBE_STRUCT(Watch, (), (seen))

void build(tine::Topology& topology) {
  bids(topology).group_by(&Bid::bidder).process<Watch>("watch");
}
