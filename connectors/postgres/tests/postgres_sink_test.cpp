#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <latch>
#include <map>
#include <random>

#include "listed_batch.hpp"
#include "postgres_testing.hpp"
#include "scratch.hpp"
#include "tine/detail/postgres.hpp"
#include "tine/detail/rewindable.hpp"

namespace tine::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

std::unique_ptr<Sink> sink_at(const std::string& address, const std::string& name = "out") {
  return detail::make_postgres_sink(address,
                                    {.name = name, .job_uuid = "job", .buffer_bytes = 20000});
}

class PostgresSink : public testing::Test {
 protected:
  std::unique_ptr<Sink> opened(const std::string& mode = "append") {
    auto sink = sink_at(db.address("t", mode));
    sink->open();
    return sink;
  }

  /// It sends each row in a statement of its own.
  std::unique_ptr<Sink> of_slot(std::uint32_t slot, const std::string& mode = "append") {
    return detail::make_postgres_sink(
        db.address("t", mode), {.name = "out", .job_uuid = "job", .slot = slot, .buffer_bytes = 1},
        true);
  }

  /// "ROW: cause" of the refusal.
  std::string refusal(const std::string& mode, std::vector<ListedRow> rows) {
    try {
      write_rows(*opened(mode), 9, std::move(rows));
    } catch (const RowRefused& refused) {
      EXPECT_EQ(refused.txid(), 9);
      return fmt::format("{}: {}", refused.row(), refused.what());
    }
    return "not refused";
  }

  Postgres db;
};

TEST_F(PostgresSink, IsNotRewoundAgainOnceTheRewoundJobHasWritten) {
  db.run("CREATE TABLE t (a int PRIMARY KEY)");
  const auto former = opened("upsert");
  auto& marked = dynamic_cast<detail::Rewindable&>(*former);
  marked.hold();
  marked.mark(Time(Duration(5)), Time());
  write_rows(*former, 1, {{R"({"a":1})"}});

  const auto rewound = detail::make_postgres_sink(
      db.address("t", "upsert"), {.name = "out", .job_uuid = "rewound", .buffer_bytes = 20000});
  dynamic_cast<detail::Rewindable&>(*rewound).rewind(Time(Duration(5)));
  rewound->open();
  write_rows(*rewound, 1, {{R"({"a":2})"}});
  dynamic_cast<detail::Rewindable&>(*rewound).rewind(Time(Duration(5)));
  EXPECT_THAT(db.run("SELECT a FROM t"), ElementsAre("2"));
}

TEST_F(PostgresSink, AppendsInOrderAndKeepsACursorForEachSink) {
  db.run("CREATE TABLE t (n serial, a bigint, b text DEFAULT 'none', c int[], d jsonb)");
  const auto sink = sink_at(db.address("t"));
  EXPECT_EQ(sink->open(), std::nullopt);
  const ListedBatch first(1, {{R"({"b":"é'\"","a":9007199254740993})"}, {R"({"a":2})"}});
  const ListedBatch second(4, {{R"({"b":null,"c":[1,2],"d":{"x":"y"}})"}});
  sink->write(std::vector<const OutputBatch*>{&first, &second});
  EXPECT_THAT(db.run("SELECT a, b, c, d FROM t ORDER BY n"),
              ElementsAre("9007199254740993|é'\"|null|null", "2|none|null|null",
                          R"(null|null|{1,2}|{"x": "y"})"));
  EXPECT_EQ(sink->open(), 4);
  EXPECT_EQ(sink_at(db.address("t"), "other")->open(), std::nullopt);
}

TEST_F(PostgresSink, PeekingCreatesNothingAndShutsNobodyOut) {
  EXPECT_THROW(of_slot(0)->peek_cursor(), Error);
  db.run("CREATE TABLE t (a int)");
  EXPECT_EQ(of_slot(0)->peek_cursor(), std::nullopt);
  EXPECT_THAT(db.run("SELECT to_regclass('tine_cursors')"), ElementsAre("null"));
  const auto writer = opened();
  for (const TxId txid : {3, 4}) {
    write_rows(*writer, txid, {{R"({"a":1})"}});
    EXPECT_EQ(of_slot(0)->peek_cursor(), txid);
  }
  EXPECT_EQ(of_slot(1)->peek_cursor(), std::nullopt);
}

TEST_F(PostgresSink, MillisecondsBecomeTimes) {
  db.run("CREATE TABLE t (a timestamptz, b timestamp, c date, d interval)");
  write_rows(
      *opened(), 1,
      {{R"({"a":1706702400123,"b":-1,"c":1706702400123,"d":1500})"},
       {R"({"a":9223372036854775807,"b":"2024-01-31T13:00:00+01:00","c":"2024-02-01","d":"1 day"})"},
       {R"({"a":null,"b":253402300799999,"c":null,"d":null})"}});
  EXPECT_THAT(
      db.run("SELECT * FROM t ORDER BY b"),
      ElementsAre("2024-01-31 12:00:00.123+00|1969-12-31 23:59:59.999|2024-01-31|00:00:01.5",
                  "infinity|2024-01-31 12:00:00|2024-02-01|1 day",
                  "null|9999-12-31 23:59:59.999|null|null"));
}

TEST_F(PostgresSink, RandomUpsertsAndDeletesMatchAModel) {
  db.run("CREATE TABLE t (k int PRIMARY KEY, v int, w int)");
  const auto sink = opened("upsert");
  std::mt19937 random(1);
  std::map<unsigned, std::array<std::string, 2>> model;
  for (TxId txid = 1; txid <= 20; ++txid) {
    std::vector<ListedRow> rows;
    for (int i = 0; i < 300; ++i) {
      const unsigned key = random() % 40;
      if (random() % 4 == 0) {
        rows.push_back({.key = i % 2 ? std::to_string(key) : fmt::format(R"({{"k":{}}})", key)});
        model.erase(key);
      } else {
        const bool other = random() % 20 == 0;
        rows.push_back({fmt::format(R"({{"k":{},"{}":{}}})", key, other ? "w" : "v", i)});
        model.insert({key, {"null", "null"}}).first->second[other] = std::to_string(i);
      }
    }
    write_rows(*sink, txid, rows);
    std::vector<std::string> expected;
    for (const auto& [key, row] : model) {
      expected.push_back(fmt::format("{}|{}|{}", key, row[0], row[1]));
    }
    ASSERT_EQ(db.run("SELECT * FROM t ORDER BY k"), expected);
  }
}

TEST_F(PostgresSink, AnUpsertOfSomeColumnsNeedsTheOthersOnlyForANewRow) {
  db.run("CREATE TABLE t (k int PRIMARY KEY, name text NOT NULL, n int, id serial)");
  const auto sink = opened("upsert");
  write_rows(*sink, 1, {{R"({"k":1,"name":"a"})"}, {R"({"k":2,"name":"b"})"}});
  write_rows(*sink, 2,
             {{R"({"k":1,"n":5})"},
              {R"({"k":1,"n":6})"},
              {R"({"k":2})"},
              {R"({"k":2,"name":"c"})"},
              {R"({"k":3,"name":"d"})"},
              {R"({"k":3,"n":7})"}});
  EXPECT_THAT(db.run("SELECT * FROM t ORDER BY k"),
              ElementsAre("1|a|6|1", "2|c|null|2", "3|d|7|3"));
  EXPECT_THAT(refusal("upsert", {{R"({"k":1,"n":8})"}, {R"({"k":4,"n":8})"}}),
              AllOf(StartsWith("1: "), HasSubstr("not-null")));
  EXPECT_THAT(refusal("upsert", {{R"({"k":1,"n":8})"}, {.key = "1"}, {R"({"k":1,"n":9})"}}),
              AllOf(StartsWith("2: "), HasSubstr("not-null")));
}

TEST_F(PostgresSink, NamesAreQuotedAndKeysMayHaveSeveralColumns) {
  db.run(R"(CREATE TABLE "My ""T"";" ("select" text, "{A b}" timestamptz,
            PRIMARY KEY ("select", "{A b}")))");
  const auto sink = sink_at(db.address("My%20%22T%22%3B", "upsert"));
  sink->open();
  write_rows(*sink, 1, {{R"({"select":"a","{A b}":0})"}, {R"({"select":"a","{A b}":1000})"}});
  write_rows(*sink, 2, {{.key = R"({"{A b}":0,"select":"a"})"}});
  EXPECT_THAT(db.run(R"(TABLE "My ""T"";")"), ElementsAre("a|1970-01-01 00:00:01+00"));
  EXPECT_THROW(write_rows(*sink, 3, {{.key = "a"}}), RowRefused);
}

TEST_F(PostgresSink, NamesExactlyTheRefusedRowAndWritesNothing) {
  db.run("CREATE TABLE t (k int PRIMARY KEY, v varchar(3) CHECK (v <> 'bad'), at timestamptz)");
  for (const std::string mode : {"append", "upsert"}) {
    for (const auto& [value, cause] : std::map<std::string, std::string>{
             {R"({"k":-1,"v":"bad"})", "check constraint"},
             {R"({"k":-1,"v":"long"})", "too long"},
             {R"({"k":-1,"v":"\u0000"})", "Unicode"},
             {R"({"k":1.5,"v":"a"})", "invalid input"},
             {R"({"k":null,"v":"a"})", "not-null"},
             {R"({"k":-1,"at":"soon"})", "invalid input"},
             {R"({"k":-1,"V":"a"})", "no column for the field \"V\""},
             {R"({"k":-1,"k":-2})", "twice"},
             {R"({"k":-1},{"k":-2})", "not a JSON object"}}) {
      std::vector<ListedRow> rows;
      for (int k = 0; k < 200; ++k) rows.push_back({fmt::format(R"({{"k":{},"v":"ok"}})", k)});
      rows[137].value = rows[150].value = value;
      EXPECT_THAT(refusal(mode, rows), AllOf(StartsWith("137: "), HasSubstr(cause)));
    }
  }
  EXPECT_THAT(refusal("append", {{R"({"k":1})"}, {R"({"k":1})"}}), StartsWith("1: "));
  EXPECT_THAT(refusal("append", {{.key = "1"}}), HasSubstr("mode=upsert"));
  EXPECT_THAT(refusal("upsert", {{R"({"v":"a"})"}}), HasSubstr("primary key (k)"));
  EXPECT_THAT(refusal("upsert", {{R"({"k":1})"}, {.key = "x"}}), StartsWith("1: "));
  EXPECT_THAT(refusal("upsert", {{}}), HasSubstr("no key"));
  EXPECT_THAT(db.run("TABLE t"), IsEmpty());
  EXPECT_EQ(sink_at(db.address("t"))->open(), std::nullopt);
}

TEST_F(PostgresSink, ALaterWriterShutsOutAnEarlierOne) {
  db.run("CREATE TABLE t (k int)");
  const auto earlier = opened();
  const auto later = opened();
  EXPECT_THAT(error_of([&] { write_rows(*earlier, 1, {{R"({"k":1})"}}); }),
              HasSubstr("taken over"));
  write_rows(*later, 1, {{R"({"k":2})"}});
  EXPECT_THAT(db.run("TABLE t"), ElementsAre("2"));
}

TEST_F(PostgresSink, SinksMayStartAtOnce) {
  db.run("CREATE TABLE t (k int)");
  std::vector<std::future<void>> starts;
  for (const auto* name : {"a", "b", "c", "d"}) {
    starts.push_back(
        std::async(std::launch::async, [&, name] { sink_at(db.address("t"), name)->open(); }));
  }
  for (auto& start : starts) start.get();
  EXPECT_THAT(db.run("SELECT count(*) FROM tine_cursors WHERE slot >= 0"), ElementsAre("4"));
}

TEST_F(PostgresSink, SlotsStartAtOnceAndKeepTheirOwnCursors) {
  db.run("CREATE TABLE t (k int)");
  std::vector<std::future<void>> slots;
  for (const std::uint32_t slot : {0, 1, 2, 3}) {
    slots.push_back(std::async(std::launch::async, [&, slot] {
      const auto sink = of_slot(slot);
      sink->open();
      write_rows(*sink, slot + 5, {{R"({"k":1})"}});
    }));
  }
  for (auto& slot : slots) slot.get();
  EXPECT_THAT(db.run("SELECT slot, txid FROM tine_cursors WHERE slot >= 0 ORDER BY slot"),
              ElementsAre("0|5", "1|6", "2|7", "3|8"));
}

TEST_F(PostgresSink, ANewOwnerEndsThePausedTransactionOfTheFormerOne) {
  db.run("CREATE TABLE t (k int PRIMARY KEY)");
  const std::vector<ListedRow> rows{{R"({"k":1})"}, {R"({"k":2})"}};
  const auto former = of_slot(1);
  const auto owner = of_slot(1);
  const auto neighbour = of_slot(0);
  former->open();
  neighbour->open();
  const PausingBatch paused(1, rows, [&](int visit) {
    if (visit != 1) return;
    EXPECT_EQ(owner->open(), std::nullopt);
    write_rows(*owner, 1, rows);
  });
  // The server's idle timeout would give another cause.
  EXPECT_THAT([&] { paused.write_to(*former); },
              testing::ThrowsMessage<Retry>(Not(HasSubstr("idle"))));
  write_rows(*neighbour, 1, {{R"({"k":3})"}});

  EXPECT_EQ(former->open(), 1);
  EXPECT_THROW(write_rows(*owner, 2, {{R"({"k":4})"}}), Retry);
  EXPECT_EQ(owner->open(), 1);
  db.run("UPDATE tine_cursors SET writer = writer + 1");
  EXPECT_THROW(write_rows(*owner, 2, {{R"({"k":4})"}}), Retry);
  EXPECT_THAT(db.run("SELECT k FROM t ORDER BY k"), ElementsAre("1", "2", "3"));
}

TEST_F(PostgresSink, ADeadlockBetweenSlotsIsRetried) {
  db.run("CREATE TABLE t (k int PRIMARY KEY)");
  std::latch both_hold_a_row(2);
  const auto retries_of = [&](std::uint32_t slot) {
    const std::vector<ListedRow> rows{{fmt::format(R"({{"k":{}}})", slot)},
                                      {fmt::format(R"({{"k":{}}})", 1 - slot)}};
    const PausingBatch batch(1, rows, [&](int visit) {
      if (visit == 1) both_hold_a_row.arrive_and_wait();
    });
    const auto sink = of_slot(slot, "upsert");
    for (int retries = 0;; ++retries) {
      try {
        sink->open();
        batch.write_to(*sink);
        return retries;
      } catch (const Retry& retry) {
        EXPECT_THAT(retry.what(), HasSubstr("deadlock"));
      }
    }
  };
  auto other = std::async(std::launch::async, retries_of, 1);
  const int own = retries_of(0);
  EXPECT_GE(own + other.get(), 1);
  EXPECT_THAT(db.run("SELECT txid FROM tine_cursors WHERE slot >= 0"), ElementsAre("1", "1"));
  EXPECT_THAT(db.run("SELECT k FROM t ORDER BY k"), ElementsAre("0", "1"));
}

TEST_F(PostgresSink, AWaitEndsWhenTheJobCancels) {
  db.run("CREATE TABLE t (k int)");
  bool cancelled = false;
  const auto sink =
      detail::make_postgres_sink(db.address("t"), {.cancelled = [&] { return cancelled; }});
  sink->open();
  db.run("BEGIN");
  db.run("LOCK t");
  cancelled = true;
  EXPECT_THROW(write_rows(*sink, 1, {{R"({"k":1})"}}), Retry);
  db.run("COMMIT");
  cancelled = false;
  EXPECT_EQ(sink->open(), std::nullopt);
}

TEST_F(PostgresSink, AWrongSetUpStopsTheJob) {
  const auto failure = [](const std::string& address) {
    try {
      sink_at(address)->open();
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string("no error");
  };
  EXPECT_THAT(failure(db.address("t")), HasSubstr("has no table"));
  EXPECT_THAT(failure(db.address("t") + "&dbname=absent"), HasSubstr("does not exist"));
  EXPECT_THAT(failure(db.address("t") + "&user=absent"), HasSubstr("refused the login"));
  db.run("CREATE TABLE t (k int)");
  EXPECT_THAT(failure(db.address("t", "upsert")), HasSubstr("no primary key"));
  opened();
  db.run("UPDATE tine_cursors SET version = 2");
  EXPECT_THAT(failure(db.address("t")), HasSubstr("newer version"));
}

TEST(PostgresAddress, IsCheckedWithoutEchoingAPassword) {
  for (const auto* address : {"postgresql://u:hunter2@localhost/db?table=t",
                              "postgresql://u:hunter2/?@localhost/db?table=t",
                              "postgresql://u@localhost/db?table=t&pass%77ord=hunter2"}) {
    EXPECT_THAT(error_of([&] { sink_at(address); }),
                AllOf(HasSubstr("PGPASSFILE"), Not(HasSubstr("hunter2"))));
  }
  const auto refusal = [](const std::string& rest) {
    return error_of([&] { sink_at("postgresql://u@localhost" + rest); });
  };
  EXPECT_THAT(refusal("/db"), HasSubstr("names no table"));
  EXPECT_THAT(refusal("/db?table=t&mode=merge"), HasSubstr("unknown mode"));
  EXPECT_THAT(refusal(":x/db?table=t"), HasSubstr("bad port"));
  EXPECT_THAT(refusal("/db?table=t&pwd=hunter2"),
              AllOf(HasSubstr("parameter"), Not(HasSubstr("hunter2"))));
}

/// A server that one test may stop.
class OwnServer {
 public:
  OwnServer() { start(); }
  ~OwnServer() { stop(); }
  void start() { script("start"); }
  void stop() { script("stop"); }
  const std::string& url() const { return url_; }

 private:
  void script(const char* verb) {
    const auto command = fmt::format("'{0}/scripts/postgres' {1} '{2}' > '{2}/url'",
                                     TINE_SOURCE_DIR, verb, scratch_.path().string());
    EXPECT_EQ(std::system(command.c_str()), 0);
    std::ifstream(scratch_ / "url") >> url_;
  }

  Scratch scratch_;
  std::string url_;
};

TEST(PostgresOutage, IsRetriedAndLosesNothing) {
  OwnServer server;
  Postgres db(server.url());
  db.run("CREATE TABLE t (k int)");
  const auto sink = sink_at(db.address("t"));
  sink->open();
  write_rows(*sink, 1, {{R"({"k":1})"}});
  server.stop();
  EXPECT_THROW(write_rows(*sink, 2, {{R"({"k":2})"}}), Retry);
  EXPECT_THROW(sink->open(), Retry);
  server.start();
  EXPECT_EQ(sink->open(), 1);
  write_rows(*sink, 2, {{R"({"k":2})"}});
  db.reconnect();
  EXPECT_THAT(db.run("SELECT k FROM t ORDER BY k"), ElementsAre("1", "2"));
}

}  // namespace
}  // namespace tine::test
