// Sinks, rows that cannot be computed, and edits to a job.
#include "sql_job.hpp"
#include "tine/detail/plan.hpp"
#include "tine/sql/one_off.hpp"

namespace tine::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kBids = "CREATE SOURCE bids (bidder text, price int);";
const std::string kSpend =
    "CREATE MATERIALIZED VIEW spend AS SELECT bidder, sum(price) AS total FROM bids GROUP BY 1;";

void bid(SqlJob& job, const std::string& bidder, int price) {
  job.push("bids", R"({"bidder":")" + bidder + R"(","price":)" + std::to_string(price) + "}");
  job.commit();
}

Lines records_of(const SqlJob& job, const std::string& sink) {
  Lines all;
  for (const auto& record : job.sink_records(sink))
    all.push_back(record.key.value_or("-") + " " + record.value.value_or("deleted"));
  return all;
}

TEST(SqlSinks, UpsertAndDeleteByKey) {
  SqlJob job(kBids +
             "CREATE SINK out WITH (key = 'bidder') AS SELECT bidder, sum(price) FROM bids GROUP "
             "BY 1 HAVING sum(price) > 0");
  for (const int price : {1, 0, 2, -3}) bid(job, "a", price);
  EXPECT_THAT(records_of(job, "out"), ElementsAre(R"(a {"bidder":"a","sum":1})",
                                                  R"(a {"bidder":"a","sum":3})", "a deleted"));
}

TEST(SqlSinks, ARowThatMovesToAnotherJoinKeyIsNeverDeletedLast) {
  SqlJob job(
      "CREATE SOURCE orders (id int PRIMARY KEY, buyer int); CREATE SOURCE buyers (id int PRIMARY "
      "KEY, name text);"
      "CREATE SINK out WITH (key = 'id', format = 'text') AS SELECT o.id, b.name FROM orders o "
      "JOIN buyers b ON b.id = o.buyer",
      {.threads = 3});
  Lines right;
  for (int buyer = 0; buyer < 20; ++buyer) {
    const std::string id = std::to_string(buyer);
    job.push("buyers", R"({"id":)" + id + R"(,"name":"b)" + id + R"("})");
    job.push("orders", R"({"id":7,"buyer":)" + id + "}");
    job.commit();
    right.push_back("7 b" + id);
  }
  EXPECT_EQ(records_of(job, "out"), right);
}

TEST(SqlErrors, ADivisionByZeroIsABadRecord) {
  const std::string script = kBids + "\nCREATE SINK out AS SELECT 100 / price AS share FROM bids";
  SqlJob stopping(script);
  EXPECT_THAT(error_of([&] { bid(stopping, "a", 0); }),
              testing::AllOf(HasSubstr("division by zero"), HasSubstr("job.sql:2")));
  SqlJob job(script, {.dead_letters = true});
  for (const int price : {0, 5}) bid(job, "a", price);
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"share":20})"));
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("division by zero")));
}

TEST(SqlErrors, AnUpdatedRowIsLeftOutOnlyWhileItFails) {
  SqlJob job(
      kBids + kSpend + "CREATE MATERIALIZED VIEW v AS SELECT count(*), sum(100 / total) FROM spend",
      {.dead_letters = true});
  bid(job, "a", 5);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("1|20"));
  bid(job, "a", -5);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("0|null"));
  bid(job, "a", 2);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("1|50"));
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("division by zero")));
}

TEST(SqlUpgrades, KeepTheViewsThatStillFit) {
  const std::string most =
      "CREATE MATERIALIZED VIEW most AS SELECT count(DISTINCT price) AS n FROM bids;";
  SqlJob job(kBids + kSpend + most);
  bid(job, "a", 5);
  job.upgrade(
      job_of("CREATE SOURCE bids (note text, price int, bidder text);"
             "CREATE MATERIALIZED VIEW added AS SELECT count(*) FROM bids;" +
             most +
             "create materialized view SPEND as select b.bidder, SUM(b.price) total from bids b "
             "where price > 0 group by bidder"));
  bid(job, "a", 5);
  EXPECT_THAT(job.select("SELECT * FROM spend, most, added"), ElementsAre("a|10|1|1"));
}

TEST(SqlUpgrades, RefuseAViewWhoseMeaningHasChangedUntilItIsDropped) {
  SqlJob job(kBids + kSpend);
  bid(job, "a", 5);
  const auto edited = job_of(kBids +
                             "CREATE MATERIALIZED VIEW spend AS SELECT bidder, sum(price * 2) AS "
                             "total FROM bids GROUP BY 1");
  EXPECT_THAT(error_of([&] { job.upgrade(edited); }), HasSubstr("--drop-state spend"));
  job.restart();
  EXPECT_THAT(job.select("SELECT * FROM spend"), ElementsAre("a|5"));
  job.upgrade(edited, {"spend"});
  bid(job, "a", 1);
  EXPECT_THAT(job.select("SELECT * FROM spend"), ElementsAre("a|2"));
}

TEST(SqlUpgrades, RefuseANewViewOfRowsThatItHasNotSeenCome) {
  SqlJob job(kBids + kSpend);
  bid(job, "a", 5);
  EXPECT_THAT(error_of([&] {
                job.upgrade(job_of(kBids + kSpend +
                                   "CREATE MATERIALIZED VIEW v AS SELECT sum(total) FROM spend"));
              }),
              HasSubstr("spend"));
}

TEST(SqlPlans, SayWhichStatesGrowWithoutBound) {
  const auto plan = detail::build_plan(
      "job",
      job_of(
          "CREATE SOURCE bids (bidder text, price int, at timestamptz, WATERMARK FOR at AS at);" +
          kSpend +
          "CREATE MATERIALIZED VIEW recent WITH (ttl = '1 day') AS SELECT bidder, count(*) FROM "
          "bids GROUP BY 1;"
          "CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM bids;"
          "CREATE SINK out AS SELECT bidder, count(*) FROM TUMBLE(bids, at, INTERVAL '1 hour') "
          "GROUP BY bidder, window_end"),
      {});
  Lines growing;
  for (const detail::PlanState& state : plan->states) {
    if (!state.growth.empty()) growing.push_back(state.spec.name);
  }
  EXPECT_THAT(growing, ElementsAre("spend"));
}

TEST(SqlOneOffQueries, AreSortedAndChangeNothing) {
  SqlJob job(kBids + kSpend);
  for (const char* const bidder : {"a", "ab", "c", "ab"}) bid(job, bidder, 1);
  EXPECT_THAT(job.select("SELECT bidder FROM spend ORDER BY total DESC, bidder DESC"),
              ElementsAre("ab", "c", "a"));
  EXPECT_THAT(job.select("SELECT total FROM spend WHERE bidder = 'a'"), ElementsAre("1"));
  EXPECT_THAT(job.select("SELECT * FROM spend WHERE bidder = 'b'"), IsEmpty());
  EXPECT_THAT(error_of([&] { job.select("DELETE FROM spend"); }), HasSubstr("SELECT"));
  EXPECT_THAT(error_of([&] { job.select("SELECT * FROM bids"); }),
              HasSubstr("there is no state \"bids\""));
  EXPECT_THAT(
      error_of([&] {
        job.select("SELECT * FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b");
      }),
      HasSubstr("LIMIT"));
}

}  // namespace
}  // namespace tine::test
