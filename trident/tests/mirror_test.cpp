// integration-tests/data runs the same against Debezium itself.
#include <fmt/core.h>

#include "trial.hpp"

namespace tine::test {

struct Article {
  Int id = 0;
  Int stock = 0;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Article, (), (id, stock, text))

struct Cost {
  Int id = 0;
  Decimal net;
  std::optional<Decimal> gross;
};
BOOST_DESCRIBE_STRUCT(Cost, (), (id, net, gross))

}  // namespace tine::test

template <>
inline constexpr tine::Field tine::field<&tine::test::Cost::net>{.scale = 2};

namespace tine::test {
namespace {

const std::string kUnavailable = "__debezium_unavailable_value";

/// Its place in the log is its time too.
Record<std::string> change(char op, Int lsn, const std::optional<Article>& row = {}) {
  const std::string key = row ? fmt::format(R"({{"id":{}}})", row->id) : "null";
  return {.key = key,
          .value = fmt::format(
              R"({{"before":{},"after":{},"source":{{"ts_ms":{},"lsn":{}}},"op":"{}"}})",
              op == 'd' ? key : "null", op == 'd' ? "null" : json_of(row), lsn, lsn, op)};
}

void mirror_articles(Topology& topology) {
  const auto articles = topology.mirror("articles", debezium(&Article::id));
  articles.inserts().map(&Article::stock).sink("inserts", json());
  articles.group_by([](const Article& one) { return one.id % 3; })
      .persistent_aggregate("stock", sum(&Article::stock));
}

TEST(Mirror, FollowsItsTableThroughTruncatesRepeatsAndCompaction) {
  for_each_seed(25, [](Trial& trial) {
    std::map<Int, Article> table;
    Texts inserts;
    std::vector<std::vector<Record<std::string>>> partitions(trial.partitions);
    const bool truncates = trial.one_in(2);
    for (Int lsn = 1; lsn <= 250; ++lsn) {
      const Int id = trial.between(0, 25);
      auto& log = partitions[id % trial.partitions];
      Article row{id, lsn, "text " + std::to_string(lsn)};
      if (truncates && trial.one_in(60)) {
        log.push_back(change('t', lsn));
        table.clear();
      } else if (!table.contains(id)) {
        log.push_back(change('c', lsn, table[id] = row));
        inserts.push_back(std::to_string(lsn));
      } else if (trial.one_in(4)) {
        log.push_back(change('d', lsn, row));
        log.push_back({.key = log.back().key});
        table.erase(id);
      } else if (trial.one_in(2)) {
        table[id].stock = lsn;
        log.push_back(change('u', lsn, Article{id, lsn, kUnavailable}));
      } else {
        log.push_back(change('u', lsn, table[id] = row));
      }
      if (!trial.one_in(25)) continue;
      // The connector restarts, from an event and not from a tombstone.
      auto from = log.end() - std::min<Int>(std::ssize(log), trial.between(1, 12));
      if (from != log.end() && !from->value) --from;
      const std::vector again(from, log.end());
      log.insert(log.end(), again.begin(), again.end());
    }

    TestDriver job = trial.start(mirror_articles, {"articles"}, Trial::Cuts::unknown);
    for (std::vector<std::size_t> read(partitions.size()); true;) {
      bool has_more = false;
      for (std::size_t at = 0; at < read.size(); ++at) {
        for (Int count = trial.between(0, 40); count > 0 && read[at] < partitions[at].size();
             --count) {
          job.push("articles", partitions[at][read[at]++], static_cast<std::int32_t>(at));
        }
        has_more |= read[at] < partitions[at].size();
      }
      trial.commit(job);
      if (!has_more) break;
    }
    std::map<Int, Int> stock;
    for (const auto& [id, row] : table) stock[id % 3] += row.stock;
    EXPECT_EQ(json_of(job.table<Int, Article>("articles")), json_of(table));
    EXPECT_EQ((job.table<Int, Int>("stock")), stock);
    EXPECT_TRUE(same_lines(job.sink("inserts"), inserts));
  });
}

TEST(Mirror, TakesATombstoneAloneAChangedKeyAndASecondSnapshot) {
  TestDriver job(mirror_articles, {.dead_letters = true});
  for (const Int id : {1, 2, 3, 3}) job.push("articles", change('r', 9, Article{id, id}));
  job.push("articles", change('c', 8, Article{3, 3}));
  job.push("articles", Record<std::string>{.key = R"({"schema":{},"payload":{"id":1}})"});
  job.push(
      "articles",
      R"({"op":"u","before":{"id":2},"after":{"id":"4","stock":2.0,"text":""},"source":{"ts_ms":10}})");
  job.push("articles", change('u', 11, Article{5, 5, kUnavailable}));
  job.push("articles", R"({"id":6,"stock":1,"text":""})");
  job.commit();
  EXPECT_EQ(json_of(job.table<Int, Article>("articles")),
            R"({"3":{"id":3,"stock":3,"text":""},"4":{"id":4,"stock":2,"text":""}})");
  EXPECT_THAT(job.sink<Int>("inserts"), UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(job.dead_letters(), UnorderedElementsAre(HasSubstr("REPLICA IDENTITY FULL"),
                                                       HasSubstr("ExtractNewRecordState")));
}

TEST(Mirror, StopsIfItIsNotGivenTheWholePrimaryKey) {
  for (const char* key : {R"({"id":1,"shop":1})", R"({"code":1})"}) {
    TestDriver job(mirror_articles, {.dead_letters = true});
    Record<std::string> event = change('c', 1, Article{1});
    event.key = key;
    job.push("articles", event);
    EXPECT_THAT(error_of([&] { job.commit(); }), HasSubstr("columns of the primary key"));
  }
}

TEST(Mirror, IsAdvisedForChangeEvents) {
  const std::string event = *change('c', 1, Article{1}).value;
  EXPECT_THAT(error_of([&] { json<Article>().decode({.value = event}); }),
              HasSubstr("topology.mirror"));
}

TEST(Mirror, NeverGuessesTheScaleOfADecimal) {
  TestDriver job([](Topology& topology) { topology.mirror("costs", debezium(&Cost::id)); },
                 {.dead_letters = true});
  const auto payload = [](Int id, const char* gross) {
    return fmt::format(
        R"({{"op":"c","source":{{"ts_ms":1}},"after":{{"id":{},"net":"BOI=","gross":{}}}}})", id,
        gross);
  };
  Int id = 0;
  for (const char* gross :
       {R"("1.234")", "1.234", R"({"scale":3,"value":"BNI="})", R"("BNI=")", R"("1234")"}) {
    job.push("costs", payload(++id, gross));
  }
  job.push(
      "costs",
      R"({"schema":{"fields":[{"field":"after","fields":[{"field":"gross","type":"bytes","parameters":{"scale":"3"}}]}]},"payload":)" +
          payload(6, R"("BNI=")") + "}");
  job.commit();
  const auto costs = job.table<Int, Cost>("costs");
  EXPECT_EQ(costs.size(), 3U);
  for (const auto& [key, cost] : costs)
    EXPECT_EQ(json_of(std::pair(cost.net, cost.gross)), R"(["12.50","1.234"])");
  EXPECT_THAT(job.dead_letters(),
              ElementsAre(HasSubstr("with_text_decimals"), HasSubstr("STRUCT::gross"),
                          HasSubstr("STRUCT::gross")));

  TestDriver of_text([](Topology& topology) {
    topology.mirror("costs", debezium(&Cost::id).with_text_decimals());
  });
  of_text.push("costs", R"({"op":"c","source":{"ts_ms":1},"after":{"id":1,"net":"1200"}})");
  of_text.commit();
  EXPECT_EQ((of_text.table<Int, Cost>("costs").at(1).net), 1200);
}

void join_articles(Topology& topology) {
  timed_events(topology)
      .group_by([](const Event&) { return Int{1}; })
      .as_of_join<Join::left>("then", topology.mirror("articles", debezium(&Article::id)))
      .map([](const auto& joined) { return joined.right ? joined.right->stock : -1; })
      .sink("out", json());
}

TEST(Mirror, GivesAnAsOfJoinTheRowOfEachTimeWheneverATruncateArrives) {
  const std::vector log{change('r', 10, Article{1, 100}), change('u', 20, Article{1, 200}),
                        change('d', 30, Article{1}), change('c', 40, Article{1, 400}),
                        change('c', 60, Article{1, 600})};
  for (std::size_t before = 0; before <= log.size(); ++before) {
    TestDriver job(join_articles, {.partitions = {{"articles", 2}}});
    for (std::size_t at = 0; at <= log.size(); ++at) {
      if (at == before) job.push("articles", change('t', 50), 1);
      job.commit();
      if (at < log.size()) job.push("articles", log[at]);
      job.commit();
    }
    push_times(job, {5, 19, 20, 35, 45, 55, 65, 99});
    job.commit();
    EXPECT_THAT(job.sink<Int>("out"), ElementsAre(100, 100, 200, -1, 400, -1, 600)) << before;
  }
}

}  // namespace
}  // namespace tine::test
