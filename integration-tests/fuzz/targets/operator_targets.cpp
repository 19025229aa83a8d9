// The rows that operators lay out for themselves.
#include "target.hpp"
#include "tine/aggregators.hpp"
#include "tine/detail/panes.hpp"
#include "tine/detail/processor_operator.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

void read_sketch(std::string_view bytes) {
  auto sketch = decoded<Sketch>(bytes);
  Sketch merged;
  accepts([&] { merged.merge(sketch); });
  accepts([&] { merged.estimate(); });
  accepts([&] { sketch.add(stable_hash(bytes)); });
  sketch.estimate();
}

Inputs sketch_seeds() {
  Inputs seeds;
  Sketch sketch;
  for (int count = 0; count <= 600; ++count) {
    if (count == 3 || count % 300 == 0) seeds.push_back(encoded(sketch));
    sketch.add(stable_hash(encoded(count)));
  }
  return seeds;
}

/// It has each kind of hidden state, but for the sketch.
auto every_aggregator() {
  return bound_to<double>(together(count(), mean(), min(), last(), max_by(std::identity()),
                                   top_n(2), distinct_count()));
}
using EveryAggregator = decltype(every_aggregator());

void read_panes(std::string_view bytes) {
  insist_on_round_trip(bytes, [](std::string_view given) {
    EveryAggregator aggregator = every_aggregator();
    Panes<EveryAggregator> panes;
    ByteReader in(given);
    panes.read(in);
    std::string again;
    panes.write(aggregator, again);
    return again;
  });
}

Inputs panes_seeds() {
  EveryAggregator aggregator = every_aggregator();
  Panes<EveryAggregator> panes;
  for (const int at : {1, 2, 3, 10}) {
    const Time start = floor_to(Time(Duration(at)), Duration(5));
    aggregator.add(panes.at(start, start + Duration(5)), at / 10.0, Stamp{at});
  }
  std::string bytes;
  panes.write(aggregator, bytes);
  return {bytes};
}

struct Basket {
  std::string owner;
  List<int> recent;
  Map<std::string, int> counts;
};
BOOST_DESCRIBE_STRUCT(Basket, (), (owner, recent, counts))

void read_processor(std::string_view bytes) {
  Basket basket;
  StoredObject<Basket>::read(ByteReader(bytes), basket);
  touch(basket.owner);
}

Inputs processor_seeds() {
  Inputs seeds;
  StoredObject<Basket>::write({.owner = "ann"}, seeds.emplace_back());
  return seeds;
}

}  // namespace

std::vector<Target> operator_targets() {
  return {{"sketches", read_sketch, sketch_seeds},
          {"panes", read_panes, panes_seeds},
          {"processors", read_processor, processor_seeds}};
}

}  // namespace tine::fuzz
