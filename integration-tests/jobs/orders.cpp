// The job that the console's tests watch. `--param slow=filter` or `slow=map` picks a bottleneck.
#include <thread>
#include <tine/tine.hpp>

namespace {

using namespace std::chrono_literals;

struct Order {
  std::string customer;
  std::int64_t cents;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Order, (), (customer, cents, at))

class AwaySink final : public tine::Sink {
  std::optional<tine::TxId> open() override { throw tine::Retry("nobody is there"); }
  void write(std::span<const tine::OutputBatch* const> /*batches*/) override {}
};

/// Its writes neither end nor fail.
class HungSink final : public tine::Sink {
 public:
  explicit HungSink(tine::SinkOptions options) : options_(std::move(options)) {}

 private:
  std::optional<tine::TxId> open() override { return std::nullopt; }
  void write(std::span<const tine::OutputBatch* const> /*batches*/) override {
    while (!options_.cancelled()) std::this_thread::sleep_for(10ms);
    throw tine::Retry("the job is stopping");
  }

  tine::SinkOptions options_;
};

void build(tine::Topology& topology) {
  const auto slow = topology.param<std::string>("slow", "");
  const auto delay = std::chrono::microseconds(topology.param<int>("micros", 2000));
  const tine::Counter free_orders("free_orders");
  const tine::Gauge latest("latest_order_cents");
  const tine::Histogram sizes("order_cents", {100, 1000, 10'000});

  const auto is_paid = [=](const Order& order) {
    if (slow == "filter") std::this_thread::sleep_for(delay);
    if (order.cents == 0) free_orders.add();
    return order.cents != 0;
  };
  const auto check = [=](const Order& order) {
    if (slow == "map") std::this_thread::sleep_for(delay);
    if (order.cents < 0) throw std::runtime_error("a negative amount from " + order.customer);
    latest.set(static_cast<double>(order.cents));
    sizes.observe(static_cast<double>(order.cents));
    return order;
  };
  const auto orders = topology.source("orders", tine::json<Order>())
                          .event_time(&Order::at, {.lag = 5s})
                          .filter(is_paid)
                          .partition_by(&Order::customer)
                          .map(check);
  orders.sink("receipts", tine::json());
  const auto spend =
      orders.group_by(&Order::customer).persistent_aggregate("spend", tine::sum(&Order::cents));
  topology.drpc("total")
      .flat_map(tine::split_words)
      .state_query(spend)
      .aggregate(tine::sum([](const auto& found) { return found.value.value_or(0); }));
}

}  // namespace

int main(int argc, char** argv) {
  tine::Connectors connectors;
  connectors.sinks["away"] = [](const std::string&, const tine::SinkOptions&) {
    return std::make_unique<AwaySink>();
  };
  connectors.sinks["hung"] = [](const std::string&, const tine::SinkOptions& options) {
    return std::make_unique<HungSink>(options);
  };
  return tine::run("orders", build, argc, argv, connectors);
}
