// Generated views over generated changes, compared with PostgreSQL after every batch.
// TINE_SQL_SEEDS=FROM-TO runs other seeds, each of kViews queries.
#include <fmt/format.h>

#include "query_maker.hpp"

namespace tine::test {
namespace {

constexpr int kViews = 25;
constexpr int kBatches = 4;
constexpr std::size_t kMostRowsOfTable = 60;
constexpr std::string_view kColumns = "k int, n bigint, d numeric(8, 2), s text, f boolean";

/// `upserts` is keyed JSON with tombstones, `mirror` is Debezium's, and `events` only grows.
class Trial {
 public:
  Trial(std::uint64_t seed, Postgres& model) : dice_(seed), model_(model) {
    const MadeColumns columns{{"id", Of::whole},  {"k", Of::whole}, {"n", Of::whole},
                              {"d", Of::decimal}, {"s", Of::text},  {"f", Of::flag}};
    QueryMaker maker(dice_, {{"events", columns}, {"upserts", columns}, {"mirror", columns}});
    script_ = fmt::format(
        "CREATE SOURCE events (id int, {0});\n"
        "CREATE SOURCE upserts (id int PRIMARY KEY, {0});\n"
        "CREATE SOURCE mirror (id int PRIMARY KEY, {0}) WITH (format = 'debezium');\n",
        kColumns);
    model_.run("BEGIN");
    for (int at = 0; at < kViews; ++at) {
      const MadeQuery query = maker.query(dice_.below(3));
      views_.push_back({fmt::format("v{}", at), query.columns});
      queries_.push_back(query.text);
      script_ += fmt::format("CREATE MATERIALIZED VIEW v{} AS {};\n", at, query.text);
      model_.run(fmt::format("CREATE VIEW v{} AS {}", at, query.text));
      // Views on views would soon multiply their rows and their plans.
      if (query.text.find("JOIN") == std::string::npos &&
          query.text.find(" v") == std::string::npos && dice_.one_in(3))
        maker.add_table(views_.back());
    }
  }
  ~Trial() { model_.run("ROLLBACK"); }

  void run() {
    SqlJob job(script_, {.threads = threads(),
                         .partitions = {{"events", 3}, {"upserts", 2}, {"mirror", 2}}});
    for (int batch = 0; batch < kBatches && !testing::Test::HasFailure(); ++batch) {
      for (int changes = (batch == 0 ? 20 : 1) + dice_.below(16); changes > 0; --changes)
        change(job);
      if (dice_.one_in(4)) job.fail_next_batch();
      job.commit();
      if (dice_.one_in(3)) job.restart(threads());
      for (int at = 0; at < kViews; ++at) compare(job, at, batch);
    }
  }

  /// How many of the answers had rows, and how many had none.
  std::array<int, 2> answers{};

 private:
  std::size_t threads() { return 1 + dice_.below(3); }

  void change(SqlJob& job) {
    const auto any = [&](const Lines& values) {
      return dice_.one_in(6) ? "null" : dice_.word(values);
    };
    const std::string table = dice_.word({"events", "upserts", "upserts", "mirror", "mirror"});
    const int id = dice_.below(7);
    const Lines values{any({"0", "1", "2", "3"}), any({"-1", "1", "2", "5", "4000000000"}),
                       any({"1.5", "-2.25", "0", "1.50", "99.99"}),
                       any({R"("a")", R"("b")", R"("ab")", R"("")", R"("é")"}),
                       any({"true", "false"})};
    const std::string row = fmt::format(R"({{"id":{},"k":{},"n":{},"d":{},"s":{},"f":{}}})", id,
                                        values[0], values[1], values[2], values[3], values[4]);
    const bool deletes = table != "events" && dice_.one_in(3);
    const bool was_there =
        table != "events" &&
        !model_.run(fmt::format("DELETE FROM {} WHERE id = {} RETURNING id", table, id)).empty();
    if (!deletes)
      model_.run(fmt::format("INSERT INTO {0} SELECT * FROM json_populate_record(NULL::{0}, '{1}')",
                             table, row));
    Record<std::string> record{.key = std::to_string(id)};
    if (table == "mirror") {
      record.value =
          fmt::format(R"({{"before":{},"after":{},"op":"{}","source":{{"ts_ms":1000}}}})",
                      deletes ? fmt::format(R"({{"id":{}}})", id) : "null", deletes ? "null" : row,
                      deletes     ? 'd'
                      : was_there ? 'u'
                                  : 'c');
    } else if (!deletes) {
      record.value = row;
    }
    job.push(table, record, table == "events" ? dice_.below(3) : id % 2);
  }

  void compare(const SqlJob& job, int view, int batch) {
    Lines texts;
    for (const MadeColumn& column : views_[view].columns) texts.push_back(column.name + "::text");
    const auto reading = [&](const std::string& from) {
      return fmt::format("SELECT {} FROM {}", fmt::join(texts, ", "), from);
    };
    const Lines right = sorted(model_.run(reading(views_[view].text)));
    ++answers[right.empty()];
    EXPECT_EQ(sorted(job.select(reading(views_[view].text))), right)
        << "v" << view << " after batch " << batch << ": " << queries_[view];
    // `events` is no state, so a one-off query cannot read it.
    if (batch + 1 == kBatches && right.size() < kMostRowsOfTable &&
        queries_[view].find("events") == std::string::npos) {
      EXPECT_EQ(sorted(job.select(reading("(" + queries_[view] + ") AS q"))), right)
          << "as a one-off query: " << queries_[view];
    }
  }

  Dice dice_;
  Postgres& model_;
  std::string script_;
  std::vector<MadeQuery> views_;
  Lines queries_;
};

TEST(GeneratedSql, AgreesWithPostgreSqlAfterEveryBatch) {
  std::uint64_t first = 1;
  std::uint64_t last = 16;
  if (const char* const seeds = std::getenv("TINE_SQL_SEEDS")) {
    first = std::stoull(seeds);
    last = std::stoull(std::strchr(seeds, '-') + 1);
  }
  Postgres model;
  model.run("SET jit = off");
  for (const char* const table : {"events", "upserts", "mirror"})
    model.run(fmt::format("CREATE TABLE {} (id int, {})", table, kColumns));
  std::array<int, 2> answers{};
  for (std::uint64_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Trial trial(seed, model);
    EXPECT_EQ(error_of([&] { trial.run(); }), "");
    for (const int empty : {0, 1}) answers[empty] += trial.answers[empty];
  }
  fmt::print("{} queries; {} answers had rows, and {} none\n", (last - first + 1) * kViews,
             answers[0], answers[1]);
  EXPECT_GT(answers[0], answers[1]);
}

}  // namespace
}  // namespace tine::test
