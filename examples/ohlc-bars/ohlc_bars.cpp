// Each symbol's open, high, low and close for each minute, from trades that arrive out of order.
#include <tine/tine.hpp>

using namespace std::chrono_literals;

struct Trade {
  tine::Time at;
  std::string symbol;
  double price;
  std::int64_t size;
};
BOOST_DESCRIBE_STRUCT(Trade, (), (at, symbol, price, size))

struct Bar {
  double open;
  double high;
  double low;
  double close;
  std::int64_t volume;
};
BOOST_DESCRIBE_STRUCT(Bar, (), (open, high, low, close, volume))

void build(tine::Topology& topology) {
  const auto price = &Trade::price;
  const auto bar = tine::together<Bar>(tine::first(price), tine::max(price), tine::min(price),
                                       tine::last(price), tine::sum(&Trade::size));

  auto bars = topology.source("trades", tine::csv<Trade>())
                  .event_time(&Trade::at, {.lag = 10s})
                  .group_by(&Trade::symbol)
                  .window(tine::tumbling(1min))
                  .aggregate("open-bars", bar);

  bars.sink("bars", tine::json());
  bars.late().sink("late", tine::json());
}

int main(int argc, char** argv) { return tine::run("ohlc-bars", build, argc, argv); }
