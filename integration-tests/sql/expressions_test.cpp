// Each line of data/expressions.sql has PostgreSQL's value, or fails as it does there.
#include <fmt/core.h>

#include <sstream>

#include "sql_job.hpp"

namespace tine::test {
namespace {

TEST(SqlExpressions, HaveTheValuesThatPostgreSqlGives) {
  Postgres model;
  model.run("SET TIME ZONE 'UTC'");
  const SqlJob job("CREATE SOURCE one (id int PRIMARY KEY)");
  std::istringstream lines(data_file("expressions.sql"));
  int count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with("--")) continue;
    ++count;
    const bool fails = line.starts_with("! ");
    const std::string query = fmt::format("SELECT ({})::text", line.substr(fails ? 2 : 0));
    Lines right;
    Lines given;
    const std::string theirs = error_of([&] { right = model.run(query); });
    const std::string ours = error_of([&] { given = job.select(query); });
    EXPECT_EQ(!theirs.empty(), fails) << line << "\n" << theirs;
    EXPECT_EQ(!ours.empty(), fails) << line << "\n" << ours;
    if (ours.empty() && theirs.empty()) {
      EXPECT_EQ(given, right) << line;
    }
  }
  EXPECT_GT(count, 300);
}

}  // namespace
}  // namespace tine::test
