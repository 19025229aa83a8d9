// Sinks, rows that cannot be computed, and edits to a job.
#include <fmt/core.h>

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

TEST(SqlErrors, APairThatFailsCostsNoOtherPair) {
  SqlJob job(kBids +
                 "CREATE SOURCE pots (bidder text, pot int); CREATE SINK out AS SELECT pot / price "
                 "AS q FROM bids JOIN pots USING (bidder)",
             {.dead_letters = true});
  for (const int price : {0, 2}) bid(job, "a", price);
  job.push("pots", R"({"bidder":"a","pot":10})");
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"q":5})"));
}

TEST(SqlErrors, AComputedRowThatASinkCannotWriteIsLeftOut) {
  SqlJob job(
      kBids +
          "CREATE SINK out WITH (format = 'text') AS SELECT DISTINCT nullif(bidder, 'a') FROM bids",
      {.dead_letters = true});
  for (const char* const bidder : {"a", "b"}) bid(job, bidder, 1);
  EXPECT_THAT(job.sink("out"), ElementsAre("b"));
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("NULL")));
}

TEST(SqlJoins, ASessionCountsEveryCopyOfARow) {
  SqlJob job(kBids +
             "CREATE SINK out AS SELECT count(*) FROM SESSION((SELECT bidder FROM bids JOIN bids "
             "AS b USING (bidder)), now(), INTERVAL '1 second') GROUP BY window_end");
  for (int copies = 0; copies < 3; ++copies) bid(job, "a", 1);
  job.advance_clock(std::chrono::seconds(5));
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"count":9})"));
}

TEST(SqlJoins, ATopKeepsRowsThatMoveWhileAJoinIsBehind) {
  SqlJob job(
      "CREATE SOURCE b (id int PRIMARY KEY, c int); CREATE SOURCE c (c int PRIMARY KEY, v int);"
      "CREATE MATERIALIZED VIEW top AS SELECT id, v FROM b JOIN c USING (c) ORDER BY id LIMIT 20",
      {.threads = 2});
  const auto push = [&](const char* source, const char* key, int number, const char* other,
                        int value) {
    job.push(source, fmt::format(R"({{"{}":{},"{}":{}}})", key, number, other, value));
  };
  for (int id = 0; id < 200'000; ++id) push("b", "id", id, "c", 0);
  for (int c = 0; c < 8; ++c) push("c", "c", c, "v", c);
  job.commit();
  push("c", "c", 0, "v", 100);
  for (int id = 1; id < 8; ++id) push("b", "id", id, "c", id);
  job.commit();
  EXPECT_THAT(job.select("SELECT count(*), sum(v) FROM top"), ElementsAre("20|1328"));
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

TEST(SqlUpgrades, FillANewViewWithTheRowsOfAStoredOne) {
  SqlJob job(kBids + kSpend);
  bid(job, "a", 5);
  job.upgrade(
      job_of(kBids + kSpend + "CREATE MATERIALIZED VIEW v AS SELECT sum(total) FROM spend"));
  bid(job, "b", 2);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("7"));
}

TEST(SqlUpgrades, RefuseEachEditThatWouldMixTwoMeanings) {
  const std::string keyed = "CREATE SOURCE s (k int PRIMARY KEY, a bigint, b bigint);";
  const std::string timed =
      "CREATE SOURCE s (k int, a int, b int, g int GENERATED ALWAYS AS (a * 2) STORED, at "
      "timestamptz, WATERMARK FOR at AS at);";
  const std::string view = "CREATE MATERIALIZED VIEW v AS SELECT ";
  const std::vector<std::array<std::string, 3>> edits{
      {timed + view + "k, sum(a) x, sum(b) y FROM s GROUP BY k", "x, sum(b) y", "y, sum(b) x"},
      {keyed + view + "k, a x, b y FROM s", "x, b y", "y, b x"},
      {keyed + view + "count(*) FROM s WHERE a * a > 0", "a bigint", "a int"},
      {timed + view + "sum(g) FROM s", "a * 2", "a * 200"},
      {timed + view + "count(*) FROM s JOIN (VALUES (1), (2)) t(id) ON id = k WHERE id <= 1",
       "<= 1", "<= 2"},
      {timed +
           "CREATE SINK v AS SELECT r.a FROM s JOIN s FOR SYSTEM_TIME AS OF s.at r ON r.k = s.k",
       "r.a", "r.a, r.b"}};
  for (auto [script, from, to] : edits) {
    SqlJob job(script);
    job.push("s", R"({"k":1,"a":1,"b":100,"at":0})");
    job.commit();
    script.replace(script.find(from), from.size(), to);
    EXPECT_THAT(error_of([&, &edited = script] { job.upgrade(job_of(edited)); }),
                HasSubstr("--drop-state v"))
        << script;
  }
}

TEST(SqlUpgrades, KeepAggregatesThatChangePlaces) {
  const auto script = [](const std::string& list) {
    return kBids + "CREATE MATERIALIZED VIEW v AS SELECT bidder, " + list + " FROM bids GROUP BY 1";
  };
  SqlJob job(script("sum(price) total, count(*) n"));
  bid(job, "a", 5);
  job.upgrade(job_of(script("count(*) n, sum(price) total")));
  bid(job, "a", 2);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("a|2|7"));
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
      error_of([&] { job.select("SELECT n, repeat('x', 99) FROM generate_series(1, 1000000) n"); }),
      HasSubstr("LIMIT"));
  EXPECT_THAT(error_of([&] {
                job.select(
                    "SELECT 1 FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b "
                    "WHERE a + b < 0");
              }),
              HasSubstr("at most 1000000"));
}

}  // namespace
}  // namespace tine::test
