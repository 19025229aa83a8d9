#include "job_test.hpp"

namespace tine::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class BadRecords : public JobTest {
 protected:
  /// Offset 1 does not decode. A function throws at offset 3, after another branch has counted
  /// it. Offset 4 gives output that cannot be encoded.
  Words job_with_bad_records() {
    return rows_job(input({row(0, "a"), "{\"id\":1,", row(2, "b"), row(3, "a", "throw"),
                           row(4, "c", "garble"), row(5, "a")}),
                    "file:" + out);
  }

  void expect_only_good_records() {
    EXPECT_EQ(dump("seen"), (Totals{{"a", 2}, {"b", 1}}));
    EXPECT_THAT(lines_of(read_file(out)),
                testing::UnorderedElementsAre(row(0, "a"), row(2, "b"), row(5, "a")));
  }

  std::string out = scratch / "out";
};

TEST_F(BadRecords, StopTheJobWhichPrintsTheCommandThatGetsPast) {
  Outcome outcome = run(job_with_bad_records() + Words{"--until-caught-up"});
  std::string causes;
  for (int bad = 0; bad < 3; ++bad) {
    expect_failure(outcome, {"--skip 'in:0@"});
    causes += outcome.err;
    outcome = run(offered_command(outcome));
  }
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(causes, AllOf(HasSubstr("JSON"), HasSubstr("told to throw"), HasSubstr("UTF-8"),
                            HasSubstr("test_job.cpp")));
  expect_only_good_records();
  EXPECT_THAT(
      describe().interventions,
      testing::UnorderedElementsAre(HasSubstr("in:0@1"), HasSubstr("in:0@3"), HasSubstr("in:0@4")));
}

TEST_F(BadRecords, AreSkippedAndCountedOnRequest) {
  EXPECT_THAT(catch_up(job_with_bad_records() + Words{"--on-error", "skip"}).err,
              HasSubstr("3 rejected"));
  expect_only_good_records();
  EXPECT_EQ(describe().counters["rejected"], 3);
}

TEST_F(BadRecords, BecomeDeadLettersExactlyOnce) {
  const std::string letters = scratch / "letters";
  const Words command = job_with_bad_records() + Words{"--on-error", "dead-letter:file:" + letters};
  catch_up(command);
  catch_up(command);
  expect_only_good_records();
  EXPECT_THAT(lines_of(read_file(letters)),
              testing::UnorderedElementsAre(
                  AllOf(HasSubstr(R"("offset":1)"), HasSubstr("JSON"), HasSubstr(R"({\"id\":1,)")),
                  AllOf(HasSubstr(R"("offset":3)"), HasSubstr("told to throw")),
                  AllOf(HasSubstr(R"("offset":4)"), HasSubstr("UTF-8"))));
}

TEST_F(BadRecords, ASkipNeverHitsAnotherLineOfADirectoryThatHasGrown) {
  const std::filesystem::path directory = scratch / "in";
  std::filesystem::create_directory(directory);
  append_file(directory / "b", "not JSON\n" + row(5, "a") + "\n");
  Outcome outcome =
      run(rows_job("file:" + directory.string(), "file:" + out) + Words{"--until-caught-up"});
  expect_failure(outcome, {"in:0@0#"});

  // These lines sort first, and take the offset that was to be skipped.
  append_file(directory / "a", row(0, "a") + "\n" + row(2, "b") + "\n");
  outcome = run(offered_command(outcome));
  expect_failure(outcome, {"in:0@2#"});
  outcome = run(offered_command(outcome));
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("b line 1: --skip names it"));
  expect_only_good_records();
  EXPECT_THAT(describe().interventions, ElementsAre(HasSubstr("in:0@2")));
}

TEST_F(BadRecords, IncludeALineBreakForASinkThatWritesLines) {
  const std::string in =
      input({row(0, "a", "one"), row(1, "a", "x\\ny"), row(2, "a", "x\\ry"), row(3, "a", "two")});
  for (const std::string& sink : Words{"file:" + out, "stdout:"}) {
    SCOPED_TRACE(sink);
    std::filesystem::remove_all(data);
    const Words command = test_job("texts", in) + Words{"--sink", "out=" + sink};
    const Outcome stopped = run(command + Words{"--until-caught-up"});
    expect_failure(stopped, {"line break", "sink \"out\"", "in:0@1"});
    const Outcome skipped = catch_up(command + Words{"--on-error", "skip"});
    EXPECT_EQ(sink == "stdout:" ? stopped.out + skipped.out : read_file(out), "one\ntwo\n");
    EXPECT_EQ(describe().counters["rejected"], 2);
  }
}

TEST_F(BadRecords, IncludeALineThatIsTooLong) {
  const Words command =
      rows_job(input({row(0, "a"), row(1, "a", std::string(17 << 20, 'x')), row(2, "a")}),
               "stdout:") +
      Words{"--until-caught-up"};
  const Outcome stopped = run(command);
  expect_failure(stopped, {"line 2", "16 MiB", "--skip"});
  output_of(offered_command(stopped));
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));
}

TEST_F(BadRecords, ASkipThatLeavesNothingOutIsWarnedOf) {
  const Words command = rows_job(input({row(0, "a"), row(1, "a")}), "stdout:");
  EXPECT_THAT(catch_up(command + Words{"--skip", "in:0@1", "--skip", "in:0@7"}).err,
              AllOf(HasSubstr("--skip in:0@7 has not been used"),
                    testing::Not(HasSubstr("in:0@1 has not been used"))));
  EXPECT_THAT(catch_up(command + Words{"--skip", "in:0@0"}).err,
              HasSubstr("--skip in:0@0 has not been used"));
}

using UserCode = JobTest;

TEST_F(UserCode, ThatNeverReturnsEndsTheProcessAndIsNamed) {
  catch_up(rows_job(input({row(0, "a")}), "stdout:"));
  const std::string gate = scratch / "gate";
  const Words command = rows_job(input({row(1, "a", "wait:" + gate)}), "stdout:");
  expect_failure(run(command + Words{"--batch-timeout", "300ms"}), {"map (test_job.cpp:"});
  EXPECT_EQ(dump("seen"), (Totals{{"a", 1}}));
  append_file(gate, "");
  catch_up(command);
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));
}

TEST_F(UserCode, ThatThrowsRetryHasItsBatchReplayed) {
  const std::string gate = scratch / "gate";
  Process job(rows_job(input({row(0, "a"), row(1, "a", "retry:" + gate)}), "stdout:") +
              Words{"--until-caught-up"});
  job.await("the gate is shut");
  append_file(gate, "");
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(lines_of(outcome.out), ElementsAre(row(0, "a"), row(1, "a", "retry:" + gate)));
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));
}

}  // namespace
}  // namespace tine::test
