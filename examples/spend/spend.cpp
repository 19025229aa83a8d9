// What each bidder has bid in all.
#include <tine/tine.hpp>

struct Bid {
  std::string bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (bidder, price))

void build(tine::Topology& topology) {
  topology.source("bids", tine::json<Bid>())
      .group_by(&Bid::bidder)
      .persistent_aggregate("spend", tine::sum(&Bid::price));
}

int main(int argc, char** argv) { return tine::run("spend", build, argc, argv); }
