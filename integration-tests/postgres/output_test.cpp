#include "output_kills.hpp"
#include "postgres_testing.hpp"

namespace tine::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class PostgresOutput : public OutputKillTest {
 protected:
  PostgresOutput() {
    postgres.run(
        "create table output (arrival bigserial, id bigint, key text, "
        "text text check (text <> 'refuse me'))");
  }

  Postgres postgres;
};

TEST_F(PostgresOutput, ArrivesOnceAndInOrderThroughThirtyKills) {
  // Slow writes and slow commits, so that kills land inside both.
  postgres.run(
      "create function dawdle() returns trigger language plpgsql as "
      "'begin perform pg_sleep(0.01); return null; end'");
  postgres.run("create trigger in_write after insert on output execute function dawdle()");
  postgres.run(
      "create constraint trigger in_commit after insert on output initially deferred "
      "for each row when (new.id % 300 = 0) execute function dawdle()");
  expect_exactly_once(
      postgres.address("output"),
      [&] { return std::stoll(postgres.run("select count(*) from output").at(0)); },
      [&] {
        IdsByKey ids;
        for (const std::string& line :
             postgres.run("select id, key from output order by arrival")) {
          ids[line.substr(line.find('|') + 1)].push_back(std::stoll(line));
        }
        return ids;
      });
}

TEST_F(PostgresOutput, IsNotWrittenAgainFromAnEmptyDiskUnlessThatIsWanted) {
  const std::string in = input({row(0, "a")});
  const Words command = rows_job(in, postgres.address("output")) + Words{"--until-caught-up"};
  output_of(command);
  std::filesystem::remove_all(data);
  expect_failure(run(command), {"--from-savepoint", "--republish yes"});
  const Outcome again = run(command);
  expect_failure(again, {"--republish yes"});
  EXPECT_THAT(postgres.run("select id from output"), ElementsAre("0"));
  output_of(offered_command(again));
  EXPECT_THAT(postgres.run("select id from output"), ElementsAre("0", "0"));

  std::filesystem::remove_all(data);
  postgres.run("create table other as select * from output");
  catch_up(rows_job(in, postgres.address("other")));
  EXPECT_THAT(postgres.run("select count(*) from other"), ElementsAre("3"));
}

TEST_F(PostgresOutput, ThatIsRefusedCanBeDiverted) {
  const std::string letters = scratch / "letters";
  const Words command = rows_job(input({row(0, "a"), row(1, "a", "refuse me"), row(2, "a")}),
                                 postgres.address("output")) +
                        Words{"--on-error", "dead-letter:file:" + letters, "--until-caught-up"};
  const Outcome stopped = run(command);
  expect_failure(stopped, {"output_text_check", "--divert out:"});
  expect_failure(run(command), {"--divert out:"});
  output_of(offered_command(stopped));

  // The ledger remembers, so the flag is needed only once, and does no harm if it stays.
  input({row(3, "a")});
  output_of(command);
  output_of(offered_command(stopped));
  EXPECT_THAT(postgres.run("select id from output order by arrival"), ElementsAre("0", "2", "3"));
  EXPECT_THAT(lines_of(read_file(letters)), ElementsAre(HasSubstr("refuse me")));
  EXPECT_THAT(describe().interventions, ElementsAre(HasSubstr("out:")));
}

}  // namespace
}  // namespace tine::test
