// What a job cannot have is refused before it runs, with its place.
#include <fmt/core.h>

#include "sql_job.hpp"
#include "tine/detail/plan.hpp"

namespace tine::test {
namespace {

using testing::HasSubstr;

const std::string kSources =
    "CREATE SOURCE bids (auction bigint, bidder text, price bigint, at timestamptz, WATERMARK FOR "
    "at AS at);\n"
    "CREATE SOURCE people (id text PRIMARY KEY, region text, seen timestamptz);\n";

std::string refusal_of(const std::string& statements) {
  return error_of([&] { detail::build_plan("job", job_of(kSources + statements), {}); });
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(SqlRefusals, ShowTheLineWithACaretAndANearName) {
  EXPECT_EQ(refusal_of("CREATE SINK out AS\nSELECT 'é' AS e, prise FROM bids"),
            "job.sql:4:18: there is no column \"prise\"; did you mean \"price\"?\n"
            "  SELECT 'é' AS e, prise FROM bids\n"
            "                   ^");
}

TEST(SqlRefusals, PlaceASyntaxErrorAfterTinesOwnWords) {
  EXPECT_EQ(refusal_of("CREATE SOURCE s (é text METADATA FROM 'key', n int int)"),
            "job.sql:3:52: syntax error at or near \"int\"\n"
            "  CREATE SOURCE s (é text METADATA FROM 'key', n int int)\n"
            "                                                     ^");
}

TEST(SqlRefusals, NameTheCauseInAQuery) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"SELECT * FROM bid", "did you mean \"bids\"?"},
      {"SELECT uper(bidder) AS b FROM bids", "did you mean \"upper\"?"},
      {"SELECT price::bigitn FROM bids", "did you mean \"bigint\"?"},
      {"SELECT bidder + 1 AS b FROM bids", "there is no operator text + integer"},
      {"SELECT bidder, price FROM bids GROUP BY bidder", "must be in GROUP BY"},
      {"SELECT price + 1 FROM bids", "needs a name"},
      {"SELECT price, price FROM bids", "two columns"},
      {"SELECT at FROM bids, bids AS b", "ambiguous"},
      {"SELECT price FROM bids WHERE sum(price) > 1", "not allowed in WHERE"},
      {"SELECT price FROM bids ORDER BY price", "needs a LIMIT"},
      {"SELECT price FROM bids ORDER BY price LIMIT 10001", "at most 10000"},
      {"SELECT price FROM bids ORDER BY price FETCH FIRST 3 ROWS WITH TIES", "WITH TIES"},
      {"SELECT row_number() OVER (ORDER BY price) AS n FROM bids", "up to a bound"},
      {"SELECT sum(price) OVER () AS n FROM bids", "the only function that takes OVER"},
      {"SELECT count(*) FROM bids GROUP BY ROLLUP (bidder)", "not supported"},
      {"SELECT price FROM bids FOR UPDATE", "not supported"},
      {"SELECT price FROM bids TABLESAMPLE system (1)", "not supported"},
      {"WITH RECURSIVE r AS (SELECT 1 AS n) SELECT n FROM r", "not supported"},
      {"SELECT price FROM bids EXCEPT ALL SELECT price FROM bids", "not supported"},
      {"SELECT now() AS at FROM bids", "cannot depend on when it runs"},
      {"SELECT random() AS r FROM bids", "there is no function"},
      {"SELECT bidder ~ '(a)\\1' AS m FROM bids", "regular expression"},
      {"SELECT (SELECT price FROM bids) AS p FROM people", "more than one row"},
      {"SELECT count(*) FROM TUMBLE(people, seen, INTERVAL '1 minute') GROUP BY window_end",
       "only appended"},
      {"SELECT count(*) FROM HOP(bids, at, INTERVAL '1 minute', INTERVAL '1 second') GROUP BY "
       "window_end",
       "the slide and then the size"},
      {"SELECT count(*) FROM TUMBLE(bids, at, INTERVAL '1 day', 'Europe/Berlni') GROUP BY "
       "window_end",
       "Europe/Berlni"},
      {"SELECT region FROM bids JOIN people FOR SYSTEM_TIME AS OF at ON id = bidder", "WATERMARK"},
      {"SELECT * FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(at), INTERVAL '1' MINUTE))",
       "with no TABLE"},
      {"SELECT ifnull(price, 0) AS p FROM bids", "write coalesce"},
      {"SELECT\u00a0price FROM bids", "no-break space"},
      {"SELECT $least AS n FROM bids", "least"},
  };
  for (const auto& [query, cause] : cases) {
    const std::string refusal = refusal_of("CREATE MATERIALIZED VIEW v AS " + query);
    EXPECT_THAT(refusal, HasSubstr(cause)) << query;
    EXPECT_THAT(refusal, testing::StartsWith("job.sql:3:")) << query;
  }
}

TEST(SqlRefusals, NameTheCauseInAStatement) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"CREATE SINK s AS SELECT bidder, count(*) FROM bids GROUP BY 1",
       "write WITH (key = 'bidder')"},
      {"CREATE SINK s WITH (key = 'region') AS SELECT * FROM people",
       "two rows might have the same key"},
      {"CREATE SINK s WITH (fromat = 'json') AS SELECT * FROM bids", "did you mean \"format\"?"},
      {"CREATE SINK s WITH (format = 'text') AS SELECT * FROM bids", "one column"},
      {"CREATE SINK bids AS SELECT * FROM people", "already"},
      {"CREATE SOURCE s (n int) WITH (format = 'debezium')", "PRIMARY KEY"},
      {"CREATE SOURCE s (n int CHECK (n > 0))", "the only constraints"},
      {"CREATE SOURCE s (n int, WATERMARK FOR n AS n)", "timestamptz"},
      {"CREATE SOURCE s (n int, k text METADATA FROM 'colour')", "no \"colour\""},
      {"CREATE TABLE t (n int)", "write CREATE SOURCE"},
      {"CREATE SOURCE s (at timestamptz, WATERMARK FOR at AS at) WITH (late = 'drop'); CREATE SINK "
       "o AS SELECT count(*) "
       "FROM TUMBLE((SELECT at FROM s UNION ALL SELECT at FROM bids), at, INTERVAL '1 hour') GROUP "
       "BY window_end",
       "late records alike"},
      {"DROP TABLE bids", "a job has only"},
      {"SELECT 1", "CREATE SINK"},
      {"CREATE VIEW v AS SELECT 'open", "unterminated"},
  };
  for (const auto& [statement, cause] : cases) {
    EXPECT_THAT(refusal_of(statement),
                testing::AllOf(HasSubstr(cause), testing::StartsWith("job.sql:3:")))
        << statement;
  }
}

TEST(SqlRefusals, ShowNoPassword) {
  for (const std::string option :
       {"password = 'hush'", "'password'='hu''sh hush'", "adress = 'host=db password=hush'",
        "adress = 'postgresql://me:hush@db'"})
    EXPECT_THAT(refusal_of("CREATE SOURCE s (n int) WITH (" + option + ")"),
                testing::AllOf(HasSubstr("****"), testing::Not(HasSubstr("hush"))));
}

TEST(SqlRefusals, StateEachLimit) {
  const std::string view = "CREATE VIEW v AS SELECT ";
  std::string doubling = "CREATE VIEW v0 AS SELECT price FROM bids;";
  for (int at = 1; at < 40; ++at)
    doubling += fmt::format("CREATE VIEW v{0} AS SELECT * FROM v{1} UNION ALL SELECT * FROM v{1};",
                            at, at - 1);
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--" + std::string(1 << 20, 'x'), "1 MiB"},
      {view + repeated("abs(", 5000) + "1" + repeated(")", 5000), "nested too deeply"},
      {view + "1" + repeated("+1", 5000), "nested too deeply"},
      {view + repeated("NOT ", 5000) + "true", "nested too deeply"},
      {view + "price FROM bids" + repeated(" UNION SELECT 1", 3000), "nested too deeply"},
      {view + "1" + repeated(",1", 15'000), "20000"},
      {view + "1" + repeated(",1", 300), "256 columns"},
      {view + repeated("nullif(", 30) + "price" + repeated(", 1)", 30) + " FROM bids", "parts"},
      {view + "repeat('ab', 1000000000)", "256 MiB"},
      {doubling, "at most 1000 queries"},
      {"SELECT '\xff'", "UTF-8"},
  };
  for (const auto& [statement, cause] : cases)
    EXPECT_THAT(refusal_of(statement).substr(0, 400), HasSubstr(cause)) << statement.substr(0, 60);
}

}  // namespace
}  // namespace tine::test
