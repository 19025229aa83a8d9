// The rows that operators lay out for themselves.
#include <deque>

#include "target.hpp"
#include "tine/aggregators.hpp"
#include "tine/detail/accumulators.hpp"
#include "tine/detail/operator.hpp"
#include "tine/detail/panes.hpp"
#include "tine/detail/processor_functions.hpp"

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

PaneLayout pane_layout() {
  PaneLayout layout({}, {});
  StoredAccumulators<double, EveryAggregator, false>(every_aggregator())
      .describe(layout.result, layout.hidden);
  return layout;
}

std::string row_of(const std::vector<std::pair<Pane, EveryAggregator::State>>& states) {
  const PaneLayout layout = pane_layout();
  std::deque<std::string> bytes;
  std::vector<Pane> panes;
  for (const auto& [pane, state] : states) {
    bytes.push_back(encoded(every_aggregator().result(state)) + encoded(state));
    layout.split(bytes.back(), panes.emplace_back(pane));
  }
  std::string row;
  PaneLayout::write(panes, row);
  return row;
}

void read_panes(std::string_view bytes) {
  insist_on_round_trip(bytes, [](std::string_view given) {
    Panes panes;
    pane_layout().read(given, panes);
    std::vector<std::pair<Pane, EveryAggregator::State>> states;
    for (const Pane& pane : panes) {
      states.emplace_back(pane, decoded<EveryAggregator::State>(pane.hidden));
    }
    return row_of(states);
  });
}

Inputs panes_seeds() {
  std::vector<std::pair<Pane, EveryAggregator::State>> states{{{Time(), Time(Duration(5))}, {}},
                                                              {{Time(), Time(Duration(9))}, {}}};
  for (const int at : {1, 2, 3, 4}) {
    every_aggregator().add(states[at / 4].second, at / 10.0, Stamp{at});
  }
  return {row_of(states)};
}

struct Basket {
  using Key = std::string;
  using Output = int;
  void on_record(int /*item*/, Scope<Basket>& /*scope*/) {}

  std::string owner;
  List<int> recent;
  Map<std::string, int> counts;
};
BOOST_DESCRIBE_STRUCT(Basket, (), (owner, recent, counts))

void read_processor(std::string_view bytes) {
  Processor<int, Basket> baskets({});
  baskets.open("key", &bytes);
  std::string again;
  baskets.write(0, again);
  touch(again);
}

Inputs processor_seeds() {
  Inputs seeds;
  Processor<int, Basket>({.owner = "ann"}).write(std::nullopt, seeds.emplace_back());
  return seeds;
}

}  // namespace

std::vector<Target> operator_targets() {
  return {{"sketches", read_sketch, sketch_seeds},
          {"panes", read_panes, panes_seeds},
          {"processors", read_processor, processor_seeds}};
}

}  // namespace tine::fuzz
