#include <fmt/format.h>
#include <gmock/gmock.h>

#include "listed_batch.hpp"
#include "loopback.hpp"
#include "scratch.hpp"
#include "tine/detail/postgres.hpp"

namespace tine::test {
namespace {

class PostgresHosts : public testing::Test {
 protected:
  PostgresHosts() { db.run("CREATE TABLE t (k int, v text)"); }

  /// It gives up in time for the test to fail.
  std::unique_ptr<Sink> sink_on(const std::vector<int>& ports, const std::string& options) {
    std::string hosts;
    for (const int port : ports) hosts += fmt::format(",127.0.0.1:{}", port);
    return detail::make_postgres_sink(
        fmt::format("postgresql://tine@{}/postgres?table={}.t{}", hosts.substr(1), db.schema(),
                    options),
        {.name = "out", .job_uuid = "job", .cancelled = [this] { return out_of_time(); }});
  }

  bool out_of_time() const { return std::chrono::steady_clock::now() > deadline; }

  Postgres db;
  std::chrono::steady_clock::time_point deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(55);
};

TEST_F(PostgresHosts, SilentOnesArePassedOver) {
  const Listener unreachable;
  drop_packets(unreachable.socket);
  const Listener frozen;
  const auto sink =
      sink_on({unreachable.port(), frozen.port(), shared_postgres_port()}, "&connect_timeout=2");
  sink->open();
  write_rows(*sink, 1, {{R"({"k":1})"}});
  EXPECT_THAT(db.run("SELECT k FROM t"), testing::ElementsAre("1"));

  EXPECT_THAT(
      [&] {
        sink_on({frozen.port(), unreachable.port()}, "&connect_timeout=1")->open();
      },
      testing::ThrowsMessage<Retry>(
          testing::HasSubstr(fmt::format("port {}, has not answered in 1 s", unreachable.port()))));
  EXPECT_THAT(
      error_of([&] {
        sink_on({frozen.port(), shared_postgres_port()}, "&connect_timeout=2&user=absent")->open();
      }),
      testing::HasSubstr("refused the login"));
}

TEST_F(PostgresHosts, MayBeGivenByName) {
  const Listener frozen;
  const auto sink = detail::make_postgres_sink(
      fmt::format(
          "postgresql://tine@localhost:{},localhost:{}/postgres?table={}.t&connect_timeout=2",
          frozen.port(), shared_postgres_port(), db.schema()),
      {});
  EXPECT_EQ(sink->open(), std::nullopt);
}

// With the default timeouts. The server is left in the middle of a statement, holding the cursor.
TEST_F(PostgresHosts, OneThatDiesDuringASendIsLeftWithinAMinute) {
  const DyingHost first(shared_postgres_port(), 50'000);
  const auto sink = sink_on({first.port(), shared_postgres_port()}, "");
  sink->open();
  write_rows(*sink, 1, {{R"({"k":1})"}});
  const std::vector<ListedRow> rows{{fmt::format(R"({{"k":2,"v":"{:x<16000000}"}})", "")}};
  EXPECT_THROW(write_rows(*sink, 2, rows), Retry);
  ASSERT_TRUE(first.dead());
  ASSERT_FALSE(out_of_time());

  EXPECT_EQ(sink->open(), 1);
  write_rows(*sink, 2, rows);
  EXPECT_THAT(db.run("SELECT k FROM t ORDER BY k"), testing::ElementsAre("1", "2"));
}

}  // namespace
}  // namespace tine::test
