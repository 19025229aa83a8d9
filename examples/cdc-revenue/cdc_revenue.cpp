// Revenue by region, kept right as a database's orders and customers are updated and deleted.
#include <tine/tine.hpp>

struct Order {
  std::int64_t customer;
  std::int64_t cents;
};
BOOST_DESCRIBE_STRUCT(Order, (), (customer, cents))

struct Customer {
  std::string region;
};
BOOST_DESCRIBE_STRUCT(Customer, (), (region))

struct Sale {
  std::string region;
  std::int64_t cents;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (region, cents))

/// A row as it is after a change. A deleted one is null.
template <class Row>
struct Event {
  std::int64_t id;
  std::optional<Row> after;
  BOOST_DESCRIBE_CLASS(Event, (), (id, after), (), ())
};

template <class Row>
tine::Table<std::int64_t, Row> mirror(tine::Topology& topology, const std::string& name) {
  return topology.source(name, tine::json<Event<Row>>())
      .group_by(&Event<Row>::id)
      .to_table(name, &Event<Row>::after);
}

void build(tine::Topology& topology) {
  auto orders = mirror<Order>(topology, "orders");
  auto customers = mirror<Customer>(topology, "customers");
  const auto sale = [](const Order& order, const Customer& customer) {
    return Sale{customer.region, order.cents};
  };

  orders.join_on("sales", customers, &Order::customer, sale)
      .group_by(&Sale::region)
      .persistent_aggregate("revenue", tine::sum(&Sale::cents))
      .changes()
      .sink("changes", tine::json());
}

int main(int argc, char** argv) { return tine::run("cdc-revenue", build, argc, argv); }
