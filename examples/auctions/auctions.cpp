// A table, a window and a DRPC function on one stream of bids.
// clang-format off
#include <tine/tine.hpp>
using namespace std::chrono_literals;

struct Bid { std::int64_t auction; std::string bidder; std::int64_t price; tine::Time at; };
BOOST_DESCRIBE_STRUCT(Bid, (), (auction, bidder, price, at))

void build(tine::Topology& topology) {
  const auto floor = topology.param<std::int64_t>("floor", 100);
  auto bids = topology.source("bids", tine::json<Bid>()).event_time(&Bid::at, {.lag = 5s});

  auto spend = bids.group_by(&Bid::bidder).persistent_aggregate("spend", tine::sum(&Bid::price));

  bids.filter([floor](const Bid& bid) { return bid.price > floor; })
      .group_by(&Bid::auction)
      .window(tine::tumbling(1min))
      .aggregate("busy", tine::count())
      .sink("busy-auctions", tine::json());

  topology.drpc("total-spend")
      .flat_map(tine::split_words)
      .state_query(spend)  // pairs each input with its optional value
      .aggregate(tine::sum([](const auto& found) { return found.value.value_or(0); }));
}

int main(int argc, char** argv) { return tine::run("auctions", build, argc, argv); }
