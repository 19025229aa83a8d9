// Passes on the large bids, each exactly once.
#include <tine/tine.hpp>

struct Bid {
  std::int64_t auction;
  std::string bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (auction, bidder, price))

void build(tine::Topology& topology) {
  const auto least = topology.param<std::int64_t>("least", 5000);
  topology.source("bids", tine::json<Bid>())
      .filter([least](const Bid& bid) { return bid.price >= least; })
      .sink("large", tine::json());
}

int main(int argc, char** argv) { return tine::run("relay", build, argc, argv); }
