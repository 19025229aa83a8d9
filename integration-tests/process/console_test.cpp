#include <fmt/core.h>

#include "certificates.hpp"
#include "console_client.hpp"
#include "job_test.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using detail::Status;
using testing::HasSubstr;
using testing::StartsWith;

class JobConsole : public JobTest {
 protected:
  Words orders(const Words& lines, const std::string& sink = "stdout:") const {
    return {"orders",    "run",
            "--data",    data,
            "--source",  "orders=" + input(lines),
            "--sink",    "receipts=" + sink,
            "--threads", "2",
            "--http",    "0"};
  }

  /// Far more than a slow job reads during a test.
  static Words backlog() {
    Words lines;
    for (int number = 0; number < 100'000; ++number) {
      lines.push_back(order(fmt::format("customer-{}", number % 50), 1));
    }
    return lines;
  }
};

const detail::OperatorLoad& load_of(const Status& status, const std::string& kind) {
  for (const detail::OperatorStatus& one : status.operators) {
    if (one.name.starts_with(kind + " ")) return one.load;
  }
  throw Error("no operator is a " + kind);
}

TEST_F(JobConsole, CountsWhatEachOperatorDidAndAnswersQueries) {
  Process job(orders({order("ann", 50), order("bob", 0), order("ann", 2000, 90'000), "\xff{"}) +
              Words{"--on-error", "skip"});
  const ConsoleClient console(job);
  EXPECT_THAT(
      console.get("api/jobs/orders/states/spend?key=ann&key=bob&after=orders:0@3&timeout=1m"),
      HasSubstr(R"("values":[2050,null])"));
  EXPECT_THAT(console.get("api/jobs/orders/functions/total", {"--data", "ann ann"}),
              HasSubstr(R"("rows":[4100])"));
  EXPECT_EQ(console.get("readyz"), "ready\n");

  const Status status =
      console.await([](const Status& now) { return !now.recent.history.empty(); });
  EXPECT_EQ(load_of(status, "source").records_in, 4);
  EXPECT_EQ(load_of(status, "filter").records_in, 3);
  EXPECT_EQ(load_of(status, "filter").records_out, 2);
  EXPECT_EQ(load_of(status, "sink").records_in, 2);
  EXPECT_EQ(status.lag, 0);
  EXPECT_EQ(status.sources.at(0).watermark, Time(85s));
  EXPECT_EQ(status.recent.batches.back().txid, status.txid);
  ASSERT_EQ(status.recent.dead_letters.size(), 1);
  EXPECT_EQ(status.recent.dead_letters[0].value, R"(\xff{)");
  console.await([](const Status& now) { return !now.bottleneck; });

  EXPECT_THAT(console.get("api/jobs/orders/errors"), HasSubstr("rejecting"));
  EXPECT_THAT(console.get("api/jobs/orders/plan"), HasSubstr(R"("function":"total")"));
  EXPECT_THAT(console.get("api/jobs/orders/metrics"), HasSubstr(R"("free_orders":1)"));
  const std::string metrics = console.checked_metrics();
  for (const std::string& sample :
       Words{fmt::format(R"(tine_txid{{tine_job="orders"}} {})", status.txid),
             R"(tine_records_total{tine_job="orders"} 4)",
             R"(tine_records_set_aside_total{tine_job="orders",reason="rejected"} 1)",
             R"(tine_watermark_seconds{tine_job="orders",source="orders"} 85)",
             R"(tine_user_total{tine_job="orders",worker="0",name="free_orders"} 1)",
             R"(tine_user_value{tine_job="orders",worker="0",name="latest_order_cents"} 2000)",
             R"(name="order_cents",le="1000"} 1)", R"(name="order_cents",le="+Inf"} 2)"}) {
    EXPECT_THAT(metrics, HasSubstr(sample + "\n"));
  }
  EXPECT_THAT(metrics, testing::ContainsRegex("\ntine_lag_records[^\n]* 0\n"));
  EXPECT_THAT(metrics, HasSubstr("\ntine_operator_capacity_ratio{"));
  EXPECT_EQ(job.end(SIGTERM).code, 0);
}

TEST_F(JobConsole, AReplayIsListedWithItsCauseAndItsDeadLetterOnlyOnce) {
  Process job(orders({order("ann", 1), order("bob", -1), order("cy", -2)}) +
              Words{"--on-error", "skip"});
  const Status status =
      ConsoleClient(job).await([](const Status& now) { return now.counters.at("records") == 3; });
  ASSERT_FALSE(status.recent.replays.empty());
  EXPECT_EQ(status.workers.at(0).replays, status.recent.replays.size());
  EXPECT_THAT(status.recent.replays[0].cause, HasSubstr("a negative amount"));
  Words values;
  for (const auto& letter : status.recent.dead_letters) values.push_back(letter.value.value());
  EXPECT_THAT(values, testing::ElementsAre(order("bob", -1), order("cy", -2)));
}

TEST_F(JobConsole, PointsAtTheSlowOperatorOnEitherSideOfAShuffle) {
  const Words command = orders(backlog());
  for (const std::string slow : {"filter", "map"}) {
    Process job(command + Words{"--param", "slow=" + slow});
    const Status status = ConsoleClient(job).await([](const Status& now) {
      return now.recent.history.size() >= 2 && now.bottleneck && now.bottleneck->share > 0.7;
    });
    EXPECT_THAT(status.bottleneck->name, StartsWith(slow + " (orders.cpp:"));
    EXPECT_GT(load_of(status, "source").back_pressure, 0.7);
    EXPECT_LT(load_of(status, slow).back_pressure, 0.3);
    EXPECT_LT(load_of(status, slow == "map" ? "filter" : "map").capacity, 0.3);
    EXPECT_GT(status.lag, 0);
  }
}

TEST_F(JobConsole, PointsAtASinkThatHoldsTheJobBack) {
  Process job(orders({order("ann", 1)}, "away:"));
  const Status status =
      ConsoleClient(job).await([](const Status& now) { return now.bottleneck.has_value(); });
  EXPECT_EQ(status.bottleneck->kind, "sink");
  EXPECT_EQ(status.bottleneck->name, "receipts");
  EXPECT_TRUE(status.sinks.at(0).failing);
  EXPECT_GE(load_of(status, "source").back_pressure, 0.5);
  EXPECT_THAT(status.recent.errors.at(0).message, HasSubstr("nobody is there"));
}

TEST_F(JobConsole, UnderTlsAnswersOnlyACertificateOfItsAuthority) {
  Authority authority;
  const Authority::Issued own = authority.issue();
  Process job(orders({order("ann", 1)}) + Words{"--tls-cert", own.certificate, "--tls-key", own.key,
                                                "--tls-ca", own.authority});
  const ConsoleClient console(job, {"--cacert", own.authority});
  const auto shows = [](const Authority::Issued& files) {
    return Words{"--cert", files.certificate, "--key", files.key};
  };
  EXPECT_THAT(console.get("api/jobs", shows(authority.issue())), HasSubstr("orders"));
  EXPECT_NE(console.fetch("api/jobs").code, 0);
  EXPECT_NE(console.fetch("api/jobs", shows(Authority("other").issue())).code, 0);
}

}  // namespace
}  // namespace tine::test
