// The auctions that draw many bids within ten seconds.
#include <tine/tine.hpp>

using namespace std::chrono_literals;

struct Bid {
  std::int64_t auction;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Bid, (), (auction, at))

struct Hot {
  tine::Time end;
  std::int64_t auction;
  std::int64_t count;
};
BOOST_DESCRIBE_STRUCT(Hot, (), (end, auction, count))

void build(tine::Topology& topology) {
  const auto least = topology.param<std::int64_t>("least", 50);
  topology.source("bids", tine::json<Bid>())
      .event_time(&Bid::at, {.lag = 1s})
      .group_by(&Bid::auction)
      .window(tine::sliding(10s, 2s))
      .aggregate("bids-per-auction", tine::count())
      .filter([least](const auto& window) { return window.value >= least; })
      .map([](const auto& window) {
        return Hot{window.end, window.key, window.value};
      })
      .sink("hot", tine::json());
}

int main(int argc, char** argv) { return tine::run("hot-items", build, argc, argv); }
