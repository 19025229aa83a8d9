// SQL that once crashed the binder, hung it, or had it take any amount of memory.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "refusal.hpp"

namespace tine::fuzz {
namespace {

using testing::HasSubstr;

/// The start of the message, which does not repeat the query.
std::string query_refusal(const std::string& query) {
  const std::string whole = refusal("sql-queries", query);
  return whole.substr(0, whole.find('\n'));
}

/// Each of so many queries makes its column `a` of that of the one before.
std::string chained(const std::string& expression, int queries) {
  std::string text = "WITH q0 AS (SELECT id AS a FROM t)";
  for (int at = 1; at <= queries; ++at)
    text += fmt::format(", q{} AS (SELECT {} AS a FROM q{})", at, expression, at - 1);
  return text + fmt::format(" SELECT a FROM q{}", queries);
}

TEST(SqlFindings, TheCallsThatStandForClausesCannotBeWritten) {
  EXPECT_THAT(query_refusal(R"(SELECT "tine.parameter"())"), HasSubstr("there is no function"));
  EXPECT_THAT(refusal("sql-jobs", R"(CREATE SOURCE s (a int, CHECK ("tine.watermark"())))"),
              HasSubstr("there is no function"));
  EXPECT_THAT(query_refusal("SELECT $e');SELECT ('"), HasSubstr("write a parameter as $name"));
}

TEST(SqlFindings, AFunctionMayBeNamedLikeAnOperator) {
  EXPECT_THAT(query_refusal(R"(SELECT * FROM "+_to_table"())"), HasSubstr("there is no function"));
}

TEST(SqlFindings, ARowsTypeCannotGrowWithoutEnd) {
  EXPECT_THAT(query_refusal(chained("ROW(a, a)", 14)), HasSubstr("a row may have at most"));
  // A state's schema of that depth could not be read back.
  EXPECT_THAT(query_refusal(chained("ROW(a)", 70)), HasSubstr("a row may have at most"));
  EXPECT_EQ(query_refusal(chained("ROW(a)", 32)), "no refusal");
}

TEST(SqlFindings, AnOperandIsNotBoundWithoutEnd) {
  const std::string tests =
      repeated("ROW(", 40) + "true" + repeated(") IN (ROW(true), ROW(false))", 40);
  EXPECT_THAT(query_refusal("SELECT " + tests), HasSubstr("parts in all"));
}

TEST(SqlFindings, AnOperandIsNotCopiedWithoutEnd) {
  const std::string large = repeated("nullif(", 12) + "id" + repeated(", 1)", 12);
  for (const std::string& query :
       {"SELECT CASE " + large + repeated(" WHEN 1 THEN 1", 4000) + " END FROM t",
        "SELECT " + large + " IN (" + repeated("1, ", 9000) + "ARRAY[1]) FROM t",
        "SELECT " + large + " FROM t GROUP BY 1" + repeated(", 1", 9000),
        "SELECT " + large + " FROM t ORDER BY 1" + repeated(", 1", 9000)}) {
    EXPECT_THAT(query_refusal(query), HasSubstr("parts")) << query.substr(0, 20);
  }
  EXPECT_THAT(query_refusal("SELECT *" + repeated(", *", 9000) + " FROM t, u, t AS v, u AS w"),
              HasSubstr("at most 256 columns"));
}

TEST(SqlFindings, AListDoesNotBecomeAnExpressionOfAnyDepth) {
  const std::string row = "(id" + repeated(", id", 4000) + ")";
  for (const std::string& expression : {row + " = " + row, "labels" + repeated("['a']", 6000)})
    EXPECT_THAT(query_refusal("SELECT " + expression + " FROM t"), HasSubstr("nested too deeply"));
}

TEST(SqlFindings, TheTextOfNestedRowsIsNotQuotedWithoutEnd) {
  EXPECT_THAT(query_refusal("SELECT " + repeated("ROW(", 40) + "1" + repeated(")", 40)),
              HasSubstr("over the limit of"));
}

TEST(SqlFindings, AValueIsRefusedBeforeAllItsPartsAreMade) {
  const std::string large = "repeat(repeat('x', 1000), 1000)";
  EXPECT_THAT(query_refusal("SELECT concat_ws(" + large + repeated(", 1", 9000) + ")"),
              HasSubstr("over the limit of"));
}

}  // namespace
}  // namespace tine::fuzz
