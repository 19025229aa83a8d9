#include <csignal>

#include "storm_testing.hpp"

namespace tine::test {
namespace {

using testing::HasSubstr;

TEST(StormProcess, GroupingsRouteAsDocumentedAndKeysStayWithTheirTasks) {
  const Scratch scratch;
  const auto routes_on = [&](const std::string& threads) {
    return Routes(
        output_of(kGroupingsJob + Words{"--data", scratch / "data", "--threads", threads}));
  };
  const Routes one = routes_on("1");
  const Routes three = routes_on("3");
  one.expect_as_documented();
  three.expect_as_documented();
  EXPECT_EQ(one.spread("fields", "thread", "task").size(), 1);
  EXPECT_EQ(three.spread("fields", "thread", "task").size(), 3);
  EXPECT_EQ(one.spread("fields", "key", "task"), three.spread("fields", "key", "task"));
}

TEST(StormProcess, ASlowBoltSlowsTheSpoutAndMemoryStaysFlat) {
  for (const std::string tracked : {"true", "false"}) {
    const Scratch scratch;
    Process job({"storm-job", "run", "--data", scratch / "data", "--memory", "64M", "--threads",
                 "2", "--param", "job=slow", "--param", "tracked=" + tracked});
    job.await("the bolt has had every tuple");
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    // 512 MiB have passed through.
    EXPECT_LT(job.peak_resident_bytes() >> 20, 160);
#endif
    EXPECT_EQ(job.end(SIGTERM).code, 0);
  }
}

TEST(StormProcess, DeactivatingTheJobDeactivatesItsSpouts) {
  const Scratch scratch;
  Process job({"storm-job", "run", "--param", "job=groupings", "--sink", "out=stdout:", "--data",
               scratch / "data", "--listen", "0"});
  const std::string address = job.await("listening for queries on ");
  job.await("activation 1");
  output_of({"tine", "deactivate", "--connect", address});
  job.await("the spout rests");
  output_of({"tine", "activate", "--connect", address});
  job.await("activation 2");
}

TEST(StormProcess, ABoltWithStateChangesItsTasksOnlyByAMigration) {
  const Scratch scratch;
  std::string words;
  for (char letter = 'a'; letter <= 'z'; ++letter) words += {letter, '\n'};
  append_file(scratch / "in", words);
  const Words job{
      "storm-job",        "run",       "--data",   scratch / "data",
      "--param",          "job=count", "--source", "words=file:" + (scratch / "in").string(),
      "--until-caught-up"};
  output_of(job);
  const Outcome changed = run(job + Words{"--param", "tasks=6"});
  EXPECT_EQ(changed.code, 1);
  EXPECT_THAT(changed.err, testing::AllOf(HasSubstr("tasks(5)"), HasSubstr("tasks(6)")));

  append_file(scratch / "in", words);
  output_of(job + Words{"--param", "tasks=6", "--param", "migrate=true"});
  EXPECT_THAT(lines_of(output_of({"tine", "dump", "--data", scratch / "data", "counts"})),
              testing::AllOf(testing::SizeIs(26), testing::Each(HasSubstr(R"("value":2})"))));
}

TEST(pystorm, TheExampleCountsWords) {
  use_pystorm();
  const Scratch scratch;
  std::map<std::string, std::int64_t> counts;
  for (const std::string& line : lines_of(
           output_of({"tine", "run", TINE_SOURCE_DIR "/examples/storm-word-count/topology.yaml",
                      "--data", scratch / "data", "--until-caught-up"}))) {
    const storm::Value::Map row = storm::Value::parse(line).as_map();
    counts[row.at("word").as_string()] = row.at("count").as_int();
  }
  EXPECT_EQ(counts, (decltype(counts){
                        {"the", 4}, {"cat", 2}, {"sat", 2}, {"on", 2}, {"mat", 1}, {"dog", 1}}));
}

TEST(pystorm, NoTupleIsLostWhenEachKindOfChildIsKilled) {
  use_pystorm();
  const Scratch scratch;
  const Places model = write_sentences(scratch);
  Process job(halting_job(scratch) + Words{"--data", scratch / "data", "--threads", "2"});
  std::set<std::string> living{"sentences", "split", "count"};
  ASSERT_TRUE(eventually([&] {
    std::erase_if(living, [&](const std::string& child) {
      return is_symlink(scratch / child) &&
             kill(std::stoi(read_symlink(scratch / child)), SIGKILL) == 0;
    });
    return living.empty() || !job.running();
  })) << job.err();
  const Outcome outcome = job.wait();
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(living, testing::IsEmpty());
  for (const std::string child : {"sentences", "split", "count"}) {
    EXPECT_THAT(outcome.err, testing::ContainsRegex(
                                 child + "\", task [0-9] restarts in [^\n]* was ended by SIGKILL"));
  }

  EXPECT_EQ(places_in(outcome.out), model);
  EXPECT_EQ(lines_of(read_file(scratch / "done")).size(), 600);
}

TEST(pystorm, ASpoutGivesUpOnlyOnTheTupleThatABoltRaisesOn) {
  use_pystorm();
  const Scratch scratch;
  append_file(scratch / "s.py", R"(
import sys, pystorm
class Numbers(pystorm.ReliableSpout):
    due = list(range(50))
    def next_tuple(self):
        while self.due:
            self.emit(self.due[:1], tup_id=self.due.pop(0))
class Divide(pystorm.Bolt):
    def process(self, tup):
        1 / (tup.values.n - 7)
        self.emit(tup.values)
class Write(pystorm.TicklessBatchingBolt):
    secs_between_batches = 0.05
    def process_batch(self, key, tups):
        for tup in tups:
            self.emit(tup.values)
globals()[sys.argv[1]]().run()
)");
  append_file(scratch / "t.yaml", R"(
name: t
spouts: [{id: numbers, command: [python3, s.py, Numbers], outputFields: [n]}]
bolts:
  - {id: divide, command: [python3, s.py, Divide], outputFields: [n]}
  - {id: write, command: [python3, s.py, Write], outputFields: [n]}
sinks: [{id: out, address: "stdout:", format: text}]
streams:
  - {from: numbers, to: divide, grouping: {type: SHUFFLE}}
  - {from: divide, to: write, grouping: {type: SHUFFLE}}
  - {from: write, to: out}
)");
  Words others;
  for (int n = 0; n < 50; ++n) {
    if (n != 7) others.push_back(std::to_string(n));
  }
  EXPECT_EQ(lines_of(output_of({"tine", "run", scratch / "t.yaml", "--data", scratch / "data",
                                "--until-caught-up"})),
            others);
}

TEST(pystorm, AScriptThatCannotStartStopsTheJobWithItsTraceback) {
  use_pystorm();
  const Scratch scratch;
  append_file(scratch / "s.py", "import pystorm\nimport not_installed\n");
  append_file(scratch / "t.yml", "name: t\nspouts: [{id: s, command: [python3, s.py]}]\n");
  const Outcome outcome = run({"tine", "run", scratch / "t.yml", "--data", scratch / "data"});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err.substr(outcome.err.find("does not start")),
              HasSubstr("No module named 'not_installed'"));
}

}  // namespace
}  // namespace tine::test
