#include <unistd.h>

#include "job_test.hpp"

namespace tine::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

using CommandLine = JobTest;

TEST_F(CommandLine, CountsAFileAndResumesWhereItStopped) {
  const Outcome first = catch_up(word_count(input({"the cat", "\tThe  cat the"})) +
                                 Words{"--threads", "2", "--memory", "512M"});
  EXPECT_EQ(first.out, "");
  EXPECT_THAT(first.err, ContainsRegex("caught up: 2 records in .* records/s, lag 0, txid [1-9]"));
  EXPECT_EQ(output_of({"tine", "dump", "--data", data, "counts"}),
            "{\"key\":\"The\",\"value\":1}\n"
            "{\"key\":\"cat\",\"value\":2}\n"
            "{\"key\":\"the\",\"value\":2}\n");

  EXPECT_THAT(catch_up(word_count(input({"the end"}))).err, HasSubstr("caught up: 1 record in"));
  EXPECT_EQ(output_of({"tine", "dump", "--data", data, "counts", "--top", "2"}),
            "{\"key\":\"the\",\"value\":3}\n"
            "{\"key\":\"cat\",\"value\":2}\n");
  EXPECT_EQ(describe().counters["records"], 3);
}

TEST_F(CommandLine, TakesItsFlagsFromAConfigFile) {
  append_file(scratch / "job.conf",
              "\xEF\xBB\xBF"
              "data = " +
                  data + "\r\nsource = sentences=" + input({"a b a"}) +
                  "\r\nuntil-caught-up = true\r\n");
  output_of({"word-count", "run", "--config", scratch / "job.conf"});
  EXPECT_EQ(dump("counts"), (Totals{{"a", 2}, {"b", 1}}));
}

TEST_F(CommandLine, HelpNamesTheJobsOwnParts) {
  const std::string help = output_of({"relay", "--help"});
  EXPECT_THAT(help, HasSubstr("run --data DIR --source bids=ADDRESS --sink large=ADDRESS"));
  EXPECT_THAT(help, HasSubstr("kafka://HOST:PORT/TOPIC"));
  EXPECT_THAT(help, HasSubstr("--accept-loss NAME"));
  EXPECT_THAT(help, ContainsRegex("--param least=INTEGER +Default: 5000"));
  EXPECT_EQ(output_of({"relay", "run", "-h"}), help);
  expect_failure(run({"relay"}), {help}, 2);
  EXPECT_THAT(output_of({"test-job", "--help"}), HasSubstr("needs --param job="));
  EXPECT_THAT(output_of({"test-job", "--help", "--param", "job=bank"}), HasSubstr("balances"));
  EXPECT_THAT(output_of({"tine", "query", "--help"}), HasSubstr("--after"));
}

TEST_F(CommandLine, AMistakeIsFoundBeforeAnythingIsWritten) {
  const std::string in = input({"a"});
  expect_failure(run(word_count("kafak://127.0.0.1:1/t")), {"kafak", "kafka:", "--help"}, 2);
  expect_failure(run(word_count("file:" + data + ".txt")), {data + ".txt"}, 2);
  expect_failure(run(word_count(in) + Words{"--param", "flor=1"}), {"flor"}, 2);
  expect_failure(run({"word-count", "run", "--data", data}), {"--source sentences="}, 2);
  expect_failure(run(word_count(in) + Words{"--source", "more=" + in}), {"more", "sentences"}, 2);
  expect_failure(run(test_job("rows", in)), {"--sink out="}, 2);
  expect_failure(run(word_count(in) + Words{"--skip", "words:0@1"}), {"words", "sentences"}, 2);
  expect_failure(run(word_count(in) + Words{"--accept-loss", "words"}), {"words"}, 2);
  EXPECT_FALSE(std::filesystem::exists(data));
}

TEST_F(CommandLine, APortThatIsTakenIsFoundBeforeAnythingIsWritten) {
  const LiveJob first(word_count(input({"a"})));
  EXPECT_THAT(first.address(), testing::StartsWith("127.0.0.1:"));
  data = scratch / "second";
  expect_failure(run(word_count(input({})) + Words{"--listen", first.address()}),
                 {"cannot listen on " + first.address(), "--listen"});
  EXPECT_FALSE(std::filesystem::exists(data));
}

TEST_F(CommandLine, ReportsProgressWhileItRuns) {
  LiveJob job(rows_job(input({row(1, "a"), "junk"}), "stdout:") + Words{"--on-error", "skip"});
  EXPECT_THAT(job.await("records/s"), ContainsRegex("^, lag 0, txid [0-9]+, 1 rejected$"));
}

using Signals = JobTest;

TEST_F(Signals, AStopFinishesTheBatchInFlight) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const std::string gate = scratch / ("gate" + std::to_string(signal));
    const std::string out = scratch / "out";
    Process job(rows_job(input({row(signal, "k", "wait:" + gate)}), "file:" + out));
    job.await("waiting for " + gate);
    job.signal(signal);
    job.await("stopping");
    append_file(gate, "");
    const Outcome outcome = job.wait();
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("stopped: 1 record in"));
    EXPECT_THAT(read_file(out), testing::EndsWith(row(signal, "k", "wait:" + gate) + "\n"));
  }
  EXPECT_EQ(dump("seen"), (Totals{{"k", 2}}));
}

TEST_F(Signals, AStopDoesNotWaitForStartUp) {
  Process job(test_job("bank", "stuck:"));
  job.await("waiting for stuck:");
  EXPECT_EQ(job.end(SIGTERM).code, 0);
  catch_up(test_job("bank", input({R"({"from":"a","to":"b","amount":2})"})));
  EXPECT_EQ(dump("balances"), (Totals{{"a", -2}, {"b", 2}}));
}

TEST_F(Signals, ALaterSignalDoesNotWaitForTheBatch) {
  Process job(rows_job(input({row(1, "k", "wait:" + data + "/never")}), "stdout:"));
  job.await("waiting for");
  EXPECT_TRUE(eventually([&] {
    job.signal(SIGINT);
    return !job.running();
  }));
  EXPECT_EQ(job.wait().code, 128 + SIGINT);
}

TEST_F(Signals, AClosedPipeDoesNotKillTheJob) {
  const auto close_pipe_of = [](int descriptor) {
    return [descriptor] {
      std::array<int, 2> ends{};
      if (pipe(ends.data()) == 0) dup2(ends[1], descriptor);
    };
  };
  const Words once{"--until-caught-up"};
  Process no_log(rows_job(input({row(1, "a")}), "stdout:") + once, close_pipe_of(STDERR_FILENO));
  const Outcome unheard = no_log.wait();
  EXPECT_EQ(unheard.code, 0);
  EXPECT_EQ(unheard.out, row(1, "a") + "\n");

  Process no_out(rows_job(input({row(2, "a")}), "stdout:") + once, close_pipe_of(STDOUT_FILENO));
  expect_failure(no_out.wait(), {"Broken pipe"});
  EXPECT_THAT(catch_up(rows_job(input({}), "stdout:")).out, testing::EndsWith(row(2, "a") + "\n"));
}

TEST_F(CommandLine, RefusesAPathWithAnUnknownScheme) {
  LiveJob job(word_count(input({"a"})));
  expect_failure(job.tine("savepoint", {"gs://b/x"}), {"\"gs:\""}, 2);
  expect_failure(run({"tine", "dump", "--data", "gs://b/x"}), {"\"gs:\""}, 2);
}

TEST_F(CommandLine, SendsNoTokenBeyondLoopbackInTheClear) {
  append_file(scratch / "token", "0123456789abcdef");
  expect_failure(run({"tine", "list", "--connect", "0.0.0.0:0", "--token-file", scratch / "token"}),
                 {"in the clear", "--insecure"}, 2);
}

TEST_F(CommandLine, ThatKeepsADropStateDoesNotDropTheNextState) {
  const std::string in = input({row(0, "a")});
  const Words drop{"--drop-state", "seen", "--sink", "out=stdout:", "--until-caught-up"};
  output_of(test_job("rows", in) + Words(drop.begin() + 2, drop.end()));
  output_of(test_job("texts", in) + drop);
  output_of(test_job("texts", in) + drop);
  input({row(1, "b")});
  output_of(test_job("rows", in) + drop);
  expect_failure(run(test_job("texts", in) + drop), {"--drop-state seen@2"});
  EXPECT_EQ(dump("seen"), (Totals{{"b", 1}}));
  output_of(test_job("texts", in) + drop + Words{"--drop-state", "seen@2"});
}

}  // namespace
}  // namespace tine::test
