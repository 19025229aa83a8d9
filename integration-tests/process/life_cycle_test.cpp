#include "life_cycle.hpp"

#include <fstream>

namespace tine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class RowsToAFile : public JobTest {
 protected:
  Words job() const { return rows_job(input({}), "file:" + out); }
  /// The same job in another data directory.
  Words job_in(const std::string& directory) {
    data = scratch / directory;
    return job();
  }

  /// Adds a row to the input, and returns its address.
  std::string feed(const std::string& key) {
    input({row(fed, key)});
    return "in:0@" + std::to_string(fed++);
  }
  void await_output(std::size_t lines) const {
    ASSERT_TRUE(eventually([&] { return lines_of(read_file(out)).size() == lines; }));
  }
  /// The ids in the output file, in order.
  std::string written() const {
    std::string ids;
    for (const std::string& line : lines_of(read_file(out)))
      ids += std::to_string(number_in(line, "id"));
    return ids;
  }
  std::string uuid() const {
    return string_in(output_of({"tine", "dump", "--data", data}), "uuid");
  }

  std::string out = scratch / "out.jsonl";
  const std::string savepoint = scratch / "saved";
  std::int64_t fed = 0;
};

class Savepoints : public RowsToAFile {
 protected:
  /// Of a job that has read and written row 0, and then stops.
  void save_one_row() {
    LiveJob first(job());
    first.await_commit(feed("a"));
    await_output(1);
    take_savepoint(first, savepoint);
    first.end(SIGTERM);
  }

  /// Of a job that has read rows 0 to 2, has written only the first, and is then killed.
  void save_during_an_outage() {
    LiveJob first(job());
    first.await_commit(feed("a"));
    await_output(1);
    ASSERT_TRUE(eventually([&] {
      return read_file(scratch / ".out.jsonl.tine-cursor").find("\"txid\":null") ==
             std::string::npos;
    }));
    const FileOutage outage(out);
    first.await_commit(feed("a"));
    first.await_commit(feed("a"));
    EXPECT_EQ(number_in(take_savepoint(first, savepoint), "undelivered"), 2);
    first.end(SIGKILL);
  }
};

TEST_F(Savepoints, AJobGoesOnFromOneUnderANewUuidAndThenFromItsOwnState) {
  save_one_row();
  const std::string former = uuid();
  fs::remove_all(data);
  fs::rename(savepoint, scratch / "moved");
  const Words restored = job() + restoring(scratch / "moved", "no");

  feed("a");
  EXPECT_THAT(catch_up(restored).err, HasSubstr("caught up: 1 record in"));
  const std::string own = uuid();
  EXPECT_NE(own, former);
  EXPECT_THAT(describe().interventions, testing::ElementsAre(HasSubstr(former)));
  feed("b");
  EXPECT_THAT(catch_up(restored).err, HasSubstr("caught up: 1 record in"));
  EXPECT_THAT(catch_up(restored).err, testing::Not(HasSubstr("is not used")));
  fs::remove_all(scratch / "moved");
  feed("b");
  EXPECT_THAT(catch_up(restored).err, HasSubstr("warning: --from-savepoint is not used"));
  EXPECT_EQ(uuid(), own);
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}, {"b", 2}}));
  EXPECT_EQ(written(), "0123");
}

TEST_F(Savepoints, ASinkThatIsNewerThanTheSavepointRepeatsNothingUnasked) {
  save_one_row();
  const Words letters{"--on-error", "dead-letter:file:" + (scratch / "letters").string()};
  input({"not JSON"});
  catch_up(job() + letters);
  expect_failure(run(job_in("again") + letters + restoring(savepoint, "no")),
                 {"would write again"});
}

TEST_F(Savepoints, OutputIsRepeatedOnlyIfTheUserSaysSo) {
  save_one_row();
  feed("a");
  catch_up(job());

  const Words again = job_in("again");
  expect_failure(run(again + Words{"--from-savepoint", savepoint}),
                 {"--republish no", "--republish yes"});
  expect_failure(run(again + restoring(savepoint, "no")), {"sink \"out\"", "would write again"});
  EXPECT_FALSE(fs::exists(data));
  catch_up(again + restoring(savepoint, "yes"));
  EXPECT_EQ(written(), "011");
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));

  out = scratch / "other.jsonl";
  catch_up(job_in("elsewhere") + restoring(savepoint, "no"));
  EXPECT_EQ(written(), "1");
}

TEST_F(Savepoints, UndeliveredOutputComesFirstEvenIfTheRestoreIsKilled) {
  save_during_an_outage();
  feed("a");
  const Words restored = job_in("restored") + restoring(savepoint, "no");
  {
    const FileOutage outage(out);
    Process killed(restored);
    killed.await("is tried again");
    killed.end(SIGKILL);
  }
  expect_failure(run(job()), {"has not finished", "--from-savepoint"});
  catch_up(restored);
  EXPECT_EQ(written(), "0123");
  EXPECT_EQ(dump("seen"), (Totals{{"a", 4}}));
}

TEST_F(Savepoints, WhatTheFormerJobDeliveredLaterIsRepeatedOnlyOnRequest) {
  save_during_an_outage();
  catch_up(job());
  catch_up(job_in("once") + restoring(savepoint, "no"));
  EXPECT_EQ(written(), "012");
  out = scratch / "other.jsonl";
  catch_up(job_in("twice") + restoring(savepoint, "yes"));
  EXPECT_EQ(written(), "12");
}

TEST_F(Savepoints, AnyDamageIsRefusedWithItsCause) {
  save_during_an_outage();
  const Words restored = job_in("restored") + restoring(savepoint, "no");
  for (const char* name : {"SAVEPOINT", "rows-0", "output-0"}) {
    const fs::path file = fs::path(savepoint) / name;
    const std::string sound = read_file(file);
    std::string flipped = sound;
    flipped[sound.size() / 2] ^= 1;
    for (const std::string& bytes : {flipped, sound.substr(1), sound + "\n", std::string()}) {
      std::ofstream(file, std::ios::binary) << bytes;
      expect_failure(run(restored), {savepoint, "damaged", name});
    }
    fs::remove(file);
    expect_failure(run(as_check(restored)), {savepoint, name});
    append_file(file, sound);
  }
  expect_failure(run(job() + restoring(savepoint + "s", "no")), {"No such file"});
  EXPECT_FALSE(fs::exists(data));
  EXPECT_EQ(written(), "0");
}

TEST_F(Savepoints, AreRefusedWhereTheyDoNotBelong) {
  save_one_row();
  const Words from{"--from-savepoint", savepoint};
  expect_failure(run(job() + from), {"already has state", "leave out --from-savepoint"});
  data = scratch / "new";
  expect_failure(run(word_count(input({})) + from), {"test-job", "word-count"});
  expect_failure(run(test_job("bank", input({})) + from), {"\"seen\""});
  expect_failure(run(job() + restoring(savepoint, "no") + Words{"--shards", "8"}), {"128"});
  EXPECT_FALSE(fs::exists(data));

  append_file(scratch / "mine", "");
  fs::create_directories(scratch / "new/log");
  expect_failure(run(job() + restoring(savepoint, "no")), {"already holds log"});
  LiveJob running(rows_job(input({}), "stdout:"));
  for (const std::string& taken : {savepoint, (scratch / "mine").string()}) {
    EXPECT_THAT(error_of([&] { take_savepoint(running, taken); }), HasSubstr("exists already"));
  }
  EXPECT_THAT(error_of([&] { take_savepoint(running, scratch / "mine/below"); }),
              HasSubstr("cannot write the savepoint"));
}

using Activity = RowsToAFile;

TEST_F(Activity, AnInactiveJobAnswersAndReadsNothing) {
  const std::string first = feed("a");
  LiveJob live(job() + Words{"--inactive"});
  const auto expect_unread = [&](const std::string& record) {
    const detail::ReadOptions briefly{.after = {record}, .timeout = std::chrono::milliseconds(500)};
    EXPECT_THAT(error_of([&] { live.client().describe(briefly); }), HasSubstr("timed out"));
  };
  expect_unread(first);
  live.client().set_active(true, kPatiently);
  live.await_commit(first);
  const TxId txid = live.client().set_active(false, kPatiently).txid;
  expect_unread(feed("a"));
  EXPECT_EQ(live.describe().txid, txid);
  EXPECT_EQ(live.end(SIGTERM).code, 0);
  EXPECT_EQ(written(), "0");
}

TEST_F(Activity, DeactivatingWaitsForTheBatchInFlight) {
  const std::string gate = scratch / "gate";
  input({row(0, "a", "wait:" + gate)});
  LiveJob live(job() + Words{"--batch-timeout", "5m"});
  live.await("waiting for " + gate);
  EXPECT_THAT(error_of([&] { live.client().set_active(false, {.timeout = Duration(100)}); }),
              HasSubstr("timed out"));
  append_file(gate, "");
  EXPECT_EQ(live.client().set_active(false, kPatiently).txid, 1U);
}

TEST_F(Activity, OnlyTheControlTokenControls) {
  const std::string control(20, 'c');
  const std::string read(20, 'r');
  append_file(scratch / "control", control + "\n");
  append_file(scratch / "read", read + "\n");
  LiveJob live(job() +
               Words{"--token-file", scratch / "control", "--read-token-file", scratch / "read"});
  const auto with = [&](const std::string& token) {
    return std::make_unique<detail::QueryClient>(detail::parse_endpoint(live.address()), nullptr,
                                                 token);
  };
  EXPECT_THROW(with("")->describe(kPatiently), Error);
  EXPECT_NO_THROW(with(read)->describe(kPatiently));
  EXPECT_THROW(with(read)->savepoint(savepoint, kPatiently), Error);
  EXPECT_FALSE(fs::exists(savepoint));
  EXPECT_NO_THROW(with(control)->savepoint(savepoint, kPatiently));
  EXPECT_THAT(live.err(), Not(HasSubstr(control)));
  expect_failure(run(job() + Words{"--token-file", scratch / "none"}), {"none"}, 2);
}

using Check = RowsToAFile;

TEST_F(Check, WritesNothingBeforeOrAfterARun) {
  feed("a");
  for (const char* from : {"from txid 0\n", "from txid 1\n"}) {
    const Words check = as_check(job());
    const auto before = contents_of(scratch.path());
    EXPECT_THAT(output_of(check), HasSubstr(from));
    EXPECT_TRUE(contents_of(scratch.path()) == before);
    catch_up(job());
  }
}

TEST_F(Check, LeavesARunningJobAlone) {
  LiveJob live(job());
  live.await_commit(feed("a"));
  EXPECT_THAT(output_of(as_check(job()) + Words{"--listen", live.address()}),
              HasSubstr("once the job that is running has stopped"));
  expect_failure(run(as_check(test_job("bank", input({})))), {"\"seen\""});
  expect_failure(run(as_check(job_in("other")) + Words{"--listen", live.address()}),
                 {"did not write"});
  expect_failure(run(as_check(word_count(input({}))) + Words{"--listen", live.address()}),
                 {"cannot listen"});
  live.await_commit(feed("a"));
  EXPECT_THAT(live.end(SIGTERM).err, Not(HasSubstr("warning")));
  EXPECT_EQ(written(), "01");
}

TEST_F(Check, FailsAsARunWould) {
  const auto expect_both_to_fail = [](const Words& command, const std::string& saying) {
    expect_failure(run(as_check(command)), {saying});
    expect_failure(run(command + Words{"--until-caught-up"}), {saying});
  };
  feed("a");
  catch_up(job());
  fs::copy(data, scratch / "old", fs::copy_options::recursive);
  feed("a");
  catch_up(job());

  expect_both_to_fail(word_count(input({})), "belongs to job");
  expect_both_to_fail(job() + Words{"--shards", "8"}, "128");
  expect_both_to_fail(rows_job(input({}), "file:" + out + "/below"), "Not a directory");
  append_file(scratch / "shorter", "{}\n");
  const Words lost = rows_job("file:" + (scratch / "shorter").string(), "file:" + out);
  expect_both_to_fail(lost, "--accept-loss in");
  output_of(as_check(lost) + Words{"--accept-loss", "in"});
  expect_both_to_fail(job_in("old"), "ahead of the ledger");
  expect_both_to_fail(job_in("shorter/below"), "--data");
  expect_failure(run(as_check(job()) + Words{"--kafka-properties", scratch / "none"}),
                 {"Kafka properties"}, 2);
}

TEST(Plan, IsPrintedWithNoAddresses) {
  const std::string text = output_of({"test-job", "plan", "--param", "job=shapes"});
  for (const char* part : {"job test-job\n", "stage 1\n", "function ids-of\n", "  by-id: ", " <= "})
    EXPECT_THAT(text, HasSubstr(part));
  const std::string dot = output_of({"word-count", "plan", "--dot"});
  EXPECT_THAT(dot, testing::StartsWith("digraph"));
  EXPECT_THAT(dot, HasSubstr("\\\"sentences\\\""));
  EXPECT_THAT(dot, HasSubstr("n0 -> n1"));
  expect_failure(run({"word-count", "plan", "--svg"}), {"--svg"}, 2);
  EXPECT_THAT(output_of({"word-count", "--version"}),
              testing::MatchesRegex("word-count, built with Tine [0-9.]+\n"));
}

}  // namespace
}  // namespace tine::test
