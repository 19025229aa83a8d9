// Formats, metadata, keys and parameters.
#include "sql_job.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kCopy = "; CREATE SINK out AS SELECT * FROM s";

TEST(SqlSources, JsonOfEveryTypeIsReadAsItIsWritten) {
  const std::string row =
      R"({"b":true,"n":-5,"d":"1.50","f":0.25,"t":"é\n","y":"AP8=","day":"2024-02-29",)"
      R"("at":"2024-02-29T10:00:00.000001Z","local":"2024-02-29T10:00:00.000000","clock":"10:00:01",)"
      R"("span":"1 day 02:00:00","j":{"a": [1, null]},"list":[1,null],"place":{"city":"x","tags":["a"]}})";
  SqlJob job(
      "CREATE TYPE place AS (city text, tags text[]);"
      "CREATE SOURCE s (b boolean, n smallint, d numeric(5, 2), f real, t text, y bytea, day date, "
      "at timestamptz, "
      "local timestamp, clock time, span interval, j jsonb, list int[], place place)" +
      kCopy + "; CREATE MATERIALIZED VIEW v AS SELECT * FROM s");
  job.push("s", row);
  job.commit();
  job.push("s", job.sink("out").at(0));
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(row, row));
  EXPECT_THAT(
      job.select("SELECT DISTINCT ROW(b, n, d, f, y, day, at, local, clock, span, j -> 'a', list, "
                 "(place).tags[1])::text FROM v"),
      ElementsAre(
          R"((t,-5,1.50,0.25,"\\x00ff",2024-02-29,"2024-02-29 10:00:00.000001+00","2024-02-29 10:00:00",10:00:01,"1 day 02:00:00","[1, null]","{1,NULL}",a))"));
}

TEST(SqlSources, AFieldThatIsMissingIsNullAndOneThatDoesNotFitIsABadRecord) {
  SqlJob job("CREATE SOURCE s (n int, t text NOT NULL)" + kCopy, {.dead_letters = true});
  for (const char* const record : {R"({"t":"a","other":1})", R"({"n":3000000000,"t":"b"})",
                                   R"({"n":1})", R"({"n":1,"t":"c")", "[]"})
    job.push("s", record);
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"n":null,"t":"a"})"));
  EXPECT_THAT(job.dead_letters(),
              ElementsAre(HasSubstr("3000000000"), HasSubstr("NOT NULL"), testing::_, testing::_));
}

TEST(SqlSources, AColumnWithoutQuotesReadsAFieldInAnyCase) {
  SqlJob job("CREATE SOURCE s (userId int, \"Name\" text)" + kCopy);
  job.push("s", R"({"userId":1,"Name":"a"})");
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"userid":1,"Name":"a"})"));
}

TEST(SqlSources, CsvGoesByItsHeader) {
  SqlJob job(
      "CREATE SOURCE s (n int, t text, at timestamptz) WITH (format = 'csv', time_zone = "
      "'Europe/Berlin')" +
      kCopy);
  for (const char* const line : {"T,other,n,at", R"("a,b",x,1,2024-07-01 12:00:00)", ",x,,"})
    job.push("s", line);
  job.commit();
  EXPECT_THAT(job.sink("out"),
              ElementsAre(R"({"n":1,"t":"a,b","at":"2024-07-01T10:00:00.000000Z"})",
                          R"({"n":null,"t":null,"at":null})"));
}

TEST(SqlSources, MetadataAndGeneratedColumns) {
  SqlJob job(
      "CREATE SOURCE s (n int, key text METADATA, sent timestamptz METADATA FROM 'timestamp', "
      "headers jsonb METADATA, "
      "try int METADATA FROM 'header.try', \"offset\" bigint METADATA, twice int GENERATED ALWAYS "
      "AS (2 * n) STORED)" +
      kCopy);
  job.push("s", Record<std::string>{"k", R"({"n":4})", {{"try", "3"}}, Time(1s)});
  job.push("s", R"({"n":null})");
  job.commit();
  EXPECT_THAT(
      job.sink("out"),
      ElementsAre(
          R"({"n":4,"key":"k","sent":"1970-01-01T00:00:01.000000Z","headers":{"try": "3"},"try":3,"offset":0,"twice":8})",
          R"({"n":null,"key":null,"sent":null,"headers":{},"try":null,"offset":1,"twice":null})"));
}

TEST(SqlSources, AKeyHasItsLatestRowUntilATombstoneOrItsTtl) {
  SqlJob job(
      "CREATE SOURCE s (a text, b int, n int, PRIMARY KEY (a, b)) WITH (ttl = '1 hour');"
      "CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM s");
  for (const char* const record :
       {R"({"a":"x","b":1,"n":1})", R"({"a":"x","b":1,"n":2})", R"({"a":"x","b":2,"n":10})"})
    job.push("s", record);
  job.commit();
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("12"));
  job.push("s", Record<std::string>{.key = R"({"a":"x","b":2})"});
  job.commit();
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("2"));
  job.advance_clock(2h);
  EXPECT_THAT(job.select("SELECT * FROM v"), ElementsAre("null"));
}

TEST(SqlSources, ATombstoneAmongOtherKeysIsABadRecord) {
  SqlJob job("CREATE SOURCE s (id text PRIMARY KEY, n int)");
  job.push("s", Record<std::string>{"user-a", R"({"id":"a"})"});
  job.push("s", Record<std::string>{"user-a"});
  EXPECT_THAT(error_of([&] { job.commit(); }), HasSubstr("METADATA FROM 'key'"));
}

TEST(SqlSources, WithNoLimitToAJumpEachTimeIsBelieved) {
  SqlJob job(
      "CREATE SOURCE s (at timestamptz, WATERMARK FOR at AS at) WITH (max_jump = 'infinity');"
      "CREATE SINK out AS SELECT count(*) FROM TUMBLE(s, at, INTERVAL '1 minute') GROUP BY "
      "window_end");
  for (const char* const record :
       {R"({"at":"2025-03-03T09:00:10Z"})", R"({"at":"2025-03-04T09:00:10Z"})"})
    job.push("s", record);
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"count":1})"));
}

TEST(SqlSources, ALateRecordIsABadOneUnlessItsSourceDropsIt) {
  for (const bool drops : {false, true}) {
    SqlJob job(std::string("CREATE SOURCE s (at timestamptz, WATERMARK FOR at AS at)") +
                   (drops ? " WITH (late = 'drop')" : "") +
                   "; CREATE SINK out AS SELECT count(*) FROM TUMBLE(s, at, INTERVAL '1 second') "
                   "GROUP BY window_end",
               {.dead_letters = true});
    for (const char* const record : {R"({"at":100})", R"({"at":5000})", R"({"at":200})"}) {
      job.push("s", record);
      job.commit();
    }
    EXPECT_THAT(job.sink("out"), ElementsAre(R"({"count":1})"));
    EXPECT_EQ(job.dead_letters().size(), drops ? 0U : 1U);
  }
}

TEST(SqlSources, AParameterIsAValueAndNeverText) {
  const std::string script =
      "CREATE PARAMETER least int DEFAULT 2; CREATE SOURCE s (n int, t text);"
      "CREATE SINK out AS SELECT n, '$name' AS plain FROM s WHERE t = $name AND n >= $least";
  SqlJob job(script, {.params = {{"name", "' OR ''='"}}});
  for (const char* const record :
       {R"({"n":5,"t":"a"})", R"({"n":1,"t":"' OR ''='"})", R"({"n":2,"t":"' OR ''='"})"})
    job.push("s", record);
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"n":2,"plain":"$name"})"));
  EXPECT_THAT(error_of([&] {
                SqlJob(script, {.params = {{"name", ""}, {"least", "1 + 1"}}});
              }),
              HasSubstr("least"));
}

TEST(SqlSources, AFileMayHaveAByteOrderMarkAndCrlf) {
  SqlJob job(
      "\xEF\xBB\xBF"
      "create source S (N int); -- one\r\n\r\ncreate sink OUT as select 'a\r\nb' as t from "
      "s;;\r\n");
  job.push("s", R"({"n":null})");
  job.commit();
  EXPECT_THAT(job.sink("out"), ElementsAre(R"({"t":"a\nb"})"));
  EXPECT_THAT(job.dead_letters(), IsEmpty());
}

}  // namespace
}  // namespace tine::test
