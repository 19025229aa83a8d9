#pragma once

#include "tine/formats/json.hpp"
#include "tine/topology.hpp"

struct Bid {
  std::string bidder;
  std::int64_t price;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (bidder, price))

inline tine::Stream<Bid> bids(tine::Topology& topology) {
  return topology.source("bids", tine::json<Bid>());
}
