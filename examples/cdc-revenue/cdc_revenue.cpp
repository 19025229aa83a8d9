// Revenue by region, kept right as a database's orders and customers are updated and deleted.
#include <tine/tine.hpp>

struct Order {
  std::int64_t id;
  std::int64_t customer;
  std::int64_t cents;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, cents))

struct Customer {
  std::int64_t id;
  std::string region;
};
BOOST_DESCRIBE_STRUCT(Customer, (), (id, region))

struct Sale {
  std::string region;
  std::int64_t cents;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (region, cents))

void build(tine::Topology& topology) {
  auto orders = topology.mirror("orders", tine::debezium(&Order::id));
  auto customers = topology.mirror("customers", tine::debezium(&Customer::id));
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
