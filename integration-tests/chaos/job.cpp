// The job that scripts/chaos runs. model.cpp says what it must give.
#include <random>
#include <tine/tine.hpp>

#include "rules.hpp"

namespace {

using namespace tine::chaos;
using std::to_string;

struct Order {
  std::int64_t id;
  tine::Time at;
  std::int64_t from;
  std::int64_t to;
  std::int64_t amount;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, at, from, to, amount))

/// An order, with a fee for a broker. Both are drawn at random.
struct Payment {
  Order order;
  std::int64_t broker;
  std::int64_t fee;
};
BOOST_DESCRIBE_STRUCT(Payment, (), (order, broker, fee))

struct Posting {
  std::int64_t account;
  std::int64_t amount;
};
BOOST_DESCRIBE_STRUCT(Posting, (), (account, amount))

/// Unseeded, since the point is that a replay differs.
std::int64_t draw(std::int64_t bound) {
  thread_local std::mt19937_64 random{std::random_device()()};
  return std::uniform_int_distribution<std::int64_t>(0, bound - 1)(random);
}

std::array<Posting, 5> postings(const Payment& payment) {
  const auto& [order, broker, fee] = payment;
  return {{{order.from, -order.amount - fee},
           {order.to, order.amount},
           {broker, fee},
           {kFirstMeter + order.id % kPartitions, 1},
           {kMeterSupply, -1}}};
}

std::string line(const std::string& kind, std::int64_t account, std::int64_t first,
                 std::int64_t second) {
  return kind + "/" + to_string(account) + " " + to_string(first) + " " + to_string(second);
}

std::string key_of(const std::string& line) { return line.substr(0, line.find(' ')); }

/// Whenever an account has been paid nothing for a while, gives a hash of its fees in their order.
struct Statement {
  using Key = std::int64_t;
  using Output = std::string;

  std::int64_t hash = 0;

  void on_record(const Payment& payment, tine::Scope<Statement>& scope) {
    hash = (hash * 31 + payment.fee) % kHashModulus;
    scope.set_timer("quiet", payment.order.at + tine::Duration(kQuietMs));
  }
  void on_timer(const tine::Timer& /*timer*/, tine::Scope<Statement>& scope) const {
    scope.emit(line("quiet", scope.key(), scope.time().time_since_epoch().count(), hash));
  }
};
BOOST_DESCRIBE_STRUCT(Statement, (), (hash))

void build(tine::Topology& topology) {
  // Each value makes another build.
  topology.param<std::int64_t>("version", 0);
  const auto payments = topology.source("orders", tine::json<Order>())
                            .event_time(&Order::at, {.lag = tine::Duration(kLagMs)})
                            .map([](const Order& order) {
                              return Payment{order, draw(kAccounts), draw(1'000'000)};
                            });
  payments.flat_map(postings)
      .group_by(&Posting::account)
      .persistent_aggregate("balances", tine::sum(&Posting::amount));
  payments.group_by([](const Payment& payment) { return payment.order.id % kMemos; })
      .to_table("memos", [](const Payment& payment) {
        return to_string(payment.fee) + std::string(kMemoPadding, '.');
      });

  const auto paid = payments.map([](const Payment& payment) {
    return line("paid", payment.order.from, payment.order.id, payment.broker) + " " +
           to_string(payment.fee);
  });
  const auto earned =
      payments.group_by(&Payment::broker)
          .window(tine::tumbling(tine::Duration(kWindowMs)))
          .aggregate("earnings", tine::sum(&Payment::fee))
          .map([](const auto& window) {
            return line("earned", window.key, window.end.time_since_epoch().count(), window.value);
          });
  const auto quiet = payments.group_by([](const Payment& payment) { return payment.order.to; })
                         .process<Statement>("statements", {.event_time_order = true});
  paid.merge(earned, quiet).partition_by(key_of).sink("lines", tine::text(), key_of);
}

}  // namespace

int main(int argc, char** argv) { return tine::run("chaos-job", build, argc, argv); }
