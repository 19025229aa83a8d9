#include <fmt/format.h>
#include <gmock/gmock.h>

#include <future>
#include <random>

#include "connection.hpp"
#include "listed_batch.hpp"
#include "pgbouncer.hpp"
#include "tine/detail/postgres.hpp"

namespace tine::test {
namespace {

class PostgresPooler : public testing::Test {
 protected:
  PostgresPooler() { db.run("CREATE TABLE t (k int, at timestamp, v text)"); }

  std::unique_ptr<Sink> owner_through(int port) {
    return detail::make_postgres_sink(fmt::format("{}?table={}.t", url_at(port), db.schema()),
                                      {.name = "out", .job_uuid = "job"}, true);
  }

  /// Another application's connection.
  static detail::Connection client_of(const PgBouncer& pooler) {
    return {url_at(pooler.port()), [] { return false; }};
  }

  Postgres db;
};

TEST_F(PostgresPooler, PoolingByStatementIsRefused) {
  const PgBouncer pooler(1, "statement");
  const auto refused = testing::ThrowsMessage<Error>(testing::HasSubstr("pool_mode"));
  EXPECT_THAT([&] { owner_through(pooler.port())->peek_cursor(); }, refused);
  EXPECT_THAT([&] { owner_through(pooler.port())->open(); }, refused);
}

TEST_F(PostgresPooler, NothingIsLeftInASession) {
  const PgBouncer pooler(1);
  auto other = client_of(pooler);
  other.run("SET timezone = 'Asia/Tokyo'");
  other.run("SET synchronous_commit = off");
  const auto session = [&] {
    return other.run(
        "SELECT name, setting FROM pg_settings UNION ALL SELECT 'pid', pg_backend_pid()::text "
        "UNION ALL SELECT 'lock', mode FROM pg_locks WHERE locktype = 'advisory' AND "
        "pid = pg_backend_pid() ORDER BY 1");
  };
  const auto before = session();
  db.run("ALTER TABLE t ALTER v SET DEFAULT current_setting('synchronous_commit')");

  const auto sink = owner_through(pooler.port());
  sink->open();
  EXPECT_EQ(session(), before);
  write_rows(*sink, 1, {{R"({"at":1706702400000})"}});
  EXPECT_EQ(session(), before);
  EXPECT_THAT(db.run("SELECT at, v FROM t"), testing::ElementsAre("2024-01-31 12:00:00|on"));
}

TEST_F(PostgresPooler, ARestartSparesTheTransactionOfAnotherApplication) {
  const PgBouncer pooler(2);
  {
    const auto first = owner_through(pooler.port());
    first->open();
    write_rows(*first, 1, {{R"({"k":1})"}});
  }
  // It gets the one session that there is so far.
  auto other = client_of(pooler);
  other.run("BEGIN");
  other.run(fmt::format("INSERT INTO {}.t VALUES (2)", db.schema()));
  EXPECT_EQ(owner_through(pooler.port())->open(), 1);
  other.run("COMMIT");
  EXPECT_THAT(db.run("SELECT k FROM t ORDER BY k"), testing::ElementsAre("1", "2"));
}

TEST_F(PostgresPooler, AFormerOwnerThatIsStuckInAStatementIsEnded) {
  const PgBouncer pooler(2);
  const DyingHost link(pooler.port(), 50'000);
  std::atomic<bool> resumed = false;
  const auto former = detail::make_postgres_sink(
      fmt::format("{}?table={}.t", url_at(link.port()), db.schema()),
      {.name = "out", .job_uuid = "job", .cancelled = [&] { return resumed.load(); }}, true);
  former->open();
  auto stuck = std::async(std::launch::async, [&] {
    write_rows(*former, 1, {{fmt::format(R"({{"k":1,"v":"{:x<1000000}"}})", "")}});
  });
  EXPECT_TRUE(eventually([&] { return link.dead(); }));

  const auto owner = owner_through(pooler.port());
  EXPECT_EQ(owner->open(), std::nullopt);
  write_rows(*owner, 1, {{R"({"k":2})"}});
  resumed = true;
  EXPECT_THROW(stuck.get(), Retry);
  EXPECT_THAT(db.run("SELECT k FROM t"), testing::ElementsAre("2"));
}

TEST_F(PostgresPooler, AFormerOwnerThatWasIdleIsShutOut) {
  const PgBouncer pooler(1);
  const auto former = owner_through(pooler.port());
  const auto owner = owner_through(pooler.port());
  former->open();
  owner->open();
  EXPECT_THAT([&] { write_rows(*former, 1, {{R"({"k":1})"}}); },
              testing::ThrowsMessage<Retry>(testing::HasSubstr("taken over")));
  write_rows(*owner, 1, {{R"({"k":2})"}});
  EXPECT_THAT(db.run("SELECT k FROM t"), testing::ElementsAre("2"));
}

TEST_F(PostgresPooler, OwnersThatFightWriteEachBatchOnceAndHarmNobody) {
  constexpr TxId kBatches = 300;
  const PgBouncer pooler(3);
  std::atomic<int> retries = 0;
  const auto own = [&](unsigned seed) {
    std::mt19937 random(seed);
    const auto sink = owner_through(pooler.port());
    for (TxId written = 0; written < kBatches;) {
      try {
        for (written = sink->open().value_or(0); written < kBatches && random() % 8; ++written) {
          write_rows(*sink, written + 1, {{fmt::format(R"({{"k":{}}})", written + 1)}});
        }
      } catch (const Retry&) {
        ++retries;
      }
    }
  };
  std::atomic<bool> over = false;
  auto bystander = std::async(std::launch::async, [&] {
    for (auto other = client_of(pooler); !over;) {
      for (const char* sql : {"BEGIN", "SELECT 1", "COMMIT"}) other.run(sql);
    }
  });
  auto rival = std::async(std::launch::async, own, 1);
  EXPECT_NO_THROW(own(2));
  EXPECT_NO_THROW(rival.get());
  over = true;
  EXPECT_NO_THROW(bystander.get());
  EXPECT_GT(retries, 0);
  EXPECT_THAT(db.run("SELECT count(*), count(DISTINCT k), max(k) FROM t"),
              testing::ElementsAre("300|300|300"));
}

TEST_F(PostgresPooler, ItsRefusalOfALoginStopsTheJob) {
  const PgBouncer pooler(1);
  for (const char* wrong : {"user", "dbname"}) {
    const auto address = fmt::format("{}?table=t&{}=absent", url_at(pooler.port()), wrong);
    EXPECT_THAT(error_of([&] { detail::make_postgres_sink(address, {})->open(); }),
                testing::HasSubstr("refused the login"));
  }
}

}  // namespace
}  // namespace tine::test
