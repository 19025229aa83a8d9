// Raises an alert when a card pays too often within a minute, and another when it has gone quiet.
#include <tine/tine.hpp>

using namespace std::chrono_literals;

struct Payment {
  std::string card;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Payment, (), (card, at))

struct Alert {
  std::string card;
  std::string status;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Alert, (), (card, status, at))

struct Velocity {
  using Key = std::string;
  using Output = Alert;

  tine::Setting<std::int64_t> limit;
  tine::List<tine::Time> recent;
  bool flagged = false;

  void on_record(const Payment& payment, tine::Scope<Velocity>& scope) {
    recent.push_back(payment.at);
    while (recent.front() <= payment.at - 1min) recent.pop_front();
    if (recent.size() > limit.value && !flagged) {
      flagged = true;
      scope.emit({payment.card, "too fast", payment.at});
    }
    scope.set_timer("quiet", payment.at + 5min);
  }

  void on_timer(const tine::Timer& timer, tine::Scope<Velocity>& scope) const {
    if (flagged) scope.emit({scope.key(), "quiet", timer.at});
    scope.forget();
  }
};
BOOST_DESCRIBE_STRUCT(Velocity, (), (limit, recent, flagged))

void build(tine::Topology& topology) {
  const Velocity prototype{.limit = {topology.param<std::int64_t>("limit", 3)}};
  topology.source("payments", tine::json<Payment>())
      .event_time(&Payment::at, {.lag = 30s})
      .group_by(&Payment::card)
      .process("cards", {.event_time_order = true}, prototype)
      .sink("alerts", tine::json());
}

int main(int argc, char** argv) { return tine::run("fraud-velocity", build, argc, argv); }
