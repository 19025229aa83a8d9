// SQL, up to its plan. No plan is run, but constants are evaluated while they are bound.
#include <boost/algorithm/string.hpp>
#include <fstream>
#include <sstream>

#include "core/tests/support/scratch.hpp"
#include "samples.hpp"
#include "tine/detail/plan.hpp"
#include "tine/sql/declarations.hpp"
#include "tine/sql/job.hpp"
#include "tine/sql/one_off.hpp"
#include "tine/topology.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

/// The parts of a file of the repository.
Inputs parts_of_file(const std::string& path, const char* separator) {
  std::ostringstream text;
  text << std::ifstream(TINE_SOURCE_DIR "/" + path).rdbuf();
  Inputs parts;
  return boost::iter_split(parts, text.str(), boost::first_finder(separator));
}

void plan_sql_job(std::string_view text) {
  // It has no .proto file to be read.
  static const test::Scratch kFolder;
  const std::string whole(text);
  accepts([&] { sql::is_complete(whole); });
  sql::split_statements(whole);
  const sql::JobFile file({"job.sql", text}, kFolder.path());
  build_plan("job", [&](Topology& topology) { file.build(topology); }, {});
}

Inputs sql_job_seeds() {
  Inputs seeds{
      "SET TIME ZONE 'Europe/Berlin'; CREATE TYPE t AS (a int, b text[]);"
      "CREATE PARAMETER p numeric(5, 2) DEFAULT 1.5;"
      "CREATE SOURCE s (r t, j jsonb NOT NULL, k text METADATA FROM 'key', n bigint GENERATED "
      "ALWAYS AS ((r).a + 1) STORED) WITH (format = 'avro');"
      "CREATE MATERIALIZED VIEW m WITH (ttl = '1 day') AS SELECT k, sum(n * $p) FROM s GROUP BY 1;"
      "CREATE SINK o WITH (format = 'avro') AS SELECT r, e FROM s, unnest((r).b) AS e",
      "CREATE SOURCE s (a text, b date) WITH (format = 'csv', decimal_mark = ',');"
      "CREATE SINK o WITH (format = 'text') AS SELECT a FROM s /* all */ -- of them",
      parts_of_file("examples/sql/shop.sql", "\f").front()};
  // Both use the sources at the top of the first, and have each query under a comment.
  const Inputs nexmark = parts_of_file("integration-tests/sql/data/nexmark.sql", "\n\n-- ");
  for (const Inputs& parts :
       {nexmark, parts_of_file("integration-tests/sql/data/time.sql", "\n\n-- ")}) {
    for (const std::string& part : std::span(parts).subspan(1)) {
      const std::string query = part.substr(part.find('\n'));
      seeds.push_back(nexmark.front() + "CREATE MATERIALIZED VIEW v AS" +
                      query.substr(0, query.find(';')));
    }
  }
  return seeds;
}

void plan_sql_query(std::string_view text) {
  static const std::vector<StateSpec> kSpecs{
      {.name = "t", .kind = "table", .key = schema_of<std::string>(), .value = schema_of<Parcel>()},
      {.name = "u", .key = schema_of<samples::Order>(), .value = schema_of<double>()}};
  sql::answer_select(std::string(text), {.specs = kSpecs, .run = [](const Plan& /*plan*/) {}});
}

Inputs sql_query_seeds() {
  return {
      "SELECT key, price * 2, now() - at, labels -> 'a' FROM t WHERE key = 'a' ORDER BY 2 LIMIT 3",
      "SELECT DISTINCT ON (lot) u.*, t.id FROM u LEFT JOIN t ON key = trader ORDER BY lot, 1 DESC",
      "SELECT at FROM t FULL JOIN u USING (at) UNION SELECT at FROM u EXCEPT SELECT now()",
      "WITH w (a) AS (VALUES (1), (2)) SELECT (SELECT max(id) FROM t WHERE id = a) FROM w",
      "SELECT id FROM t WHERE id NOT IN (SELECT lot FROM u) OR EXISTS (SELECT FROM u WHERE lot = "
      "id)",
      "SELECT side, count(DISTINCT lot) FILTER (WHERE value > 0), string_agg(note, ',' ORDER BY "
      "at), "
      "stddev(lot), max_by(note, at) FROM u GROUP BY side HAVING avg(value) BETWEEN 1 AND 2",
      "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY id), approx_count_distinct(key) FROM t",
      "SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY key ORDER BY at) n FROM t) WHERE "
      "n < 3",
      "SELECT e.*, n FROM t, jsonb_each(labels) e, generate_series(1, id) WITH ORDINALITY g (i, n)",
      "SELECT (ROW(id, key)).*, CASE id WHEN 1 THEN ARRAY[key] END FROM t, LATERAL (SELECT lot "
      "FROM u WHERE trader = key LIMIT 1) l WHERE (id, lot) IN ((1, 2), (3, 4))"};
}

/// It is only bound, so most of the time goes to casts and functions.
void fold_sql_constant(std::string_view text) {
  const sql::Script script("query",
                           (text.starts_with("SELECT") ? "" : "SELECT ") + std::string(text));
  sql::Declarations declared{
      .typing = {"Europe/Berlin"},
      .parameter = [](const std::string& /*name*/) { return sql::text_constant("1"); }};
  for (const sql::Statement& statement : sql::parse_script(script))
    sql::bind_query(declared, statement.tree);
}

Inputs sql_constant_seeds() {
  Inputs seeds = parts_of_file("integration-tests/sql/data/expressions.sql", "\n");
  std::erase_if(seeds, [](const std::string& line) {
    return line.empty() || line.starts_with('!') || line.starts_with("--");
  });
  return seeds;
}

}  // namespace

std::vector<Target> sql_targets() {
  return {{"sql-jobs", plan_sql_job, sql_job_seeds},
          {"sql-queries", plan_sql_query, sql_query_seeds},
          {"sql-constants", fold_sql_constant, sql_constant_seeds}};
}

}  // namespace tine::fuzz
