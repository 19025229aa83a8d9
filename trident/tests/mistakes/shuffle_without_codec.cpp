// First error: it needs a codec
#include "job.hpp"

struct Price {
  std::int64_t cents;
};

void build(tine::Topology& topology) {
  bids(topology).map([](const Bid& bid) { return Price{bid.price}; }).shuffle();
}
