// An online shop: revenue in euros by country and day, payment delays, best sellers, and alerts.
#include <tine/tine.hpp>

using namespace std::chrono_literals;
using std::int64_t, std::string, tine::Decimal, tine::Timestamp;

// clang-format off
struct Order { int64_t id; int64_t customer; string product; Timestamp placed_at; };
struct Customer { int64_t id; string country; Timestamp updated_at; };
struct Payment { string id; int64_t order; Decimal amount; string currency; Timestamp at; };
struct Rate { string currency; Decimal euros; tine::Time from; };
struct Sale { int64_t customer; tine::Duration delay; Decimal euros; };
struct Revenue { string country; tine::Date day; Decimal euros; };
struct Alert { int64_t order; string country; };
// clang-format on
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, product, placed_at))
BOOST_DESCRIBE_STRUCT(Customer, (), (id, country, updated_at))
BOOST_DESCRIBE_STRUCT(Payment, (), (id, order, amount, currency, at))
BOOST_DESCRIBE_STRUCT(Rate, (), (currency, euros, from))
BOOST_DESCRIBE_STRUCT(Sale, (), (customer, delay, euros))
BOOST_DESCRIBE_STRUCT(Revenue, (), (country, day, euros))
BOOST_DESCRIBE_STRUCT(Alert, (), (order, country))

void build(tine::Topology& topology) {
  const tine::TimeZone berlin("Europe/Berlin");
  auto orders =
      topology.mirror("orders", tine::debezium(&Order::id), &Order::placed_at, {.lag = 1min});
  auto customers = topology.mirror("customers", tine::debezium(&Customer::id),
                                   &Customer::updated_at, {.lag = 1min});
  auto rates = topology.source("rates", tine::json<Rate>()).event_time(&Rate::from);
  auto payments = topology.source("payments", tine::avro<Payment>())
                      .event_time(&Payment::at, {.lag = 1min})
                      .group_by(&Payment::id)
                      .deduplicate("seen-payments", 1h);

  auto sales =
      payments.group_by(&Payment::currency)
          .as_of_join("rate-then", rates.group_by(&Rate::currency))
          .group_by([](const auto& priced) { return priced.left.order; })
          .as_of_join("order-then", orders)
          .map([](const auto& paid) {
            const auto& [currency, payment, rate] = paid.left;
            const auto delay = floor<tine::Duration>(payment.at - paid.right.placed_at);
            return Sale{paid.right.customer, delay, (payment.amount * rate.euros).rounded(2)};
          });
  sales.group_by(&Sale::customer)
      .as_of_join("payer-then", customers)
      .group_by([](const auto& sale) { return sale.right.country; })
      .window(tine::daily(berlin, {.updating = true}))
      .aggregate("revenue", tine::sum([](const auto& sale) { return sale.left.euros; }))
      .map([=](const auto& day) {
        return Revenue{day.key, berlin.date_of(day.start), day.value};
      })
      .sink("revenue", tine::json());
  sales.window(tine::tumbling(5min))
      .aggregate("delays", tine::percentile(0.95, &Sale::delay))
      .sink("delays", tine::json());

  auto placed = orders.inserts();
  placed.group_by(&Order::product)
      .window(tine::tumbling(1h))
      .top_keys("best-sellers", 10, tine::count())
      .sink("best-sellers", tine::json());
  placed.group_by(&Order::customer)
      .as_of_join("buyer-then", customers)
      .map([](const auto& bought) {
        return Alert{bought.left.id, bought.right.country};
      })
      .group_by(&Alert::order)
      .interval_join<tine::Join::left>("unpaid", payments.group_by(&Payment::order), {.to = 15min})
      .filter([](const auto& order) { return !order.right; })
      .map([](const auto& order) { return order.left; })
      .sink("alerts", tine::json(), &Alert::order,
            [](const Alert& alert) { return "unpaid-" + alert.country; });
}

int main(int argc, char** argv) { return tine::run("shop", build, argc, argv); }
