#include "job_test.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::MatchesRegex;

/// The reply after its txid, or the error.
std::string answer(const Outcome& outcome) {
  if (outcome.code != 0) return outcome.err;
  EXPECT_THAT(outcome.out, MatchesRegex("\\{\"txid\":[1-9][0-9]*,.*\\}\n"));
  const std::size_t start = outcome.out.find(',') + 1;
  return outcome.out.substr(start, outcome.out.size() - start - 2);
}

class WordQueries : public JobTest {
 protected:
  WordQueries() { job.await_commit("sentences:0@1"); }

  std::string query(const Words& words) { return answer(job.tine("query", words)); }

  LiveJob job{word_count(input({"the then the they cat the then", "dump [1,2] --top é\"\\"}))};
};

TEST_F(WordQueries, GetKeys) {
  EXPECT_EQ(query({"counts", "the", "dog"}), R"("values":[3,null])");
  EXPECT_EQ(query({"counts", "dump", "[1,2]", "", "é\"\\", "the", "the"}),
            R"("values":[1,1,null,1,3,3])");
  EXPECT_EQ(query({"counts", "--", "--top"}), R"("values":[1])");
}

TEST_F(WordQueries, ScanAndRank) {
  EXPECT_EQ(query({"counts", "--prefix", "then"}), R"("rows":[{"key":"then","value":2}])");
  EXPECT_EQ(query({"counts", "--from", "cat", "--to", "the"}),
            R"("rows":[{"key":"cat","value":1},{"key":"dump","value":1}])");
  EXPECT_EQ(query({"counts", "--prefix", "the", "--from", "thex"}),
            R"("rows":[{"key":"they","value":1}])");
  EXPECT_EQ(query({"counts", "--from", "z", "--to", "a"}), R"("rows":[])");
  EXPECT_EQ(
      query({"counts", "--top", "3"}),
      R"("rows":[{"key":"the","value":3},{"key":"then","value":2},{"key":"--top","value":1}])");
}

TEST_F(WordQueries, Page) {
  const Words scan{"counts", "--prefix", "the", "--limit", "2"};
  const Outcome first = job.tine("query", scan);
  EXPECT_THAT(first.out, HasSubstr(R"([{"key":"the","value":3},{"key":"then","value":2}],)"));
  EXPECT_EQ(query(scan + Words{"--page", string_in(first.out, "next_page")}),
            R"("rows":[{"key":"they","value":1}])");
}

TEST_F(WordQueries, ReadTheirOwnWrite) {
  const Words after{"counts", "cat", "--after", "sentences:0@2"};
  expect_failure(job.tine("query", after + Words{"--timeout", "50ms"}),
                 {"timed out", "sentences:0@2 has not committed"});
  expect_failure(job.tine("status", {"--after", "sentences:0@2", "--timeout", "50ms"}),
                 {"timed out"});
  Process waiting(Words{"tine", "query", "--connect", job.address(), "--timeout", "2m"} + after);
  input({"cat cat"});
  EXPECT_EQ(answer(waiting.wait()), R"("values":[3])");
}

TEST_F(WordQueries, SayWhatIsWrong) {
  expect_failure(job.tine("query", {"count", "the"}), {"no state \"count\"", "counts"});
  expect_failure(job.tine("query", {"counts"}), {"keys of type string"});
  expect_failure(job.tine("query", {"counts", "a", "--after", "words:0@0"}), {"sentences"});
  expect_failure(job.tine("query", {"counts", "--page", "ff"}), {"next_page"});
  expect_failure(job.tine("query", {"counts", "--top", "10001"}), {"1 to 10000"}, 2);
  expect_failure(job.tine("query", {"counts", "a", "--top", "1"}), {"only one"}, 2);
  expect_failure(job.tine("query", {"counts", "--prefx", "a"}), {"no flag --prefx"}, 2);
  EXPECT_EQ(job.end(SIGTERM).code, 0);
  expect_failure(job.tine("query", {"counts", "a"}), {job.address(), "--listen"});
}

TEST_F(JobTest, QueriesReadKeysAndValuesOfAnyType) {
  LiveJob job(test_job("shapes", input({row(-5, "b"), row(2, "a", "x"), row(10, "a", "y"),
                                        row(2, "a", "z"), row(1, "ab")})));
  job.await_commit("in:0@4");
  const auto query = [&](const Words& words) { return answer(job.tine("query", words)); };
  EXPECT_EQ(query({"total"}), R"("values":[10])");
  EXPECT_EQ(query({"by-id", "-5", "2", "3"}), R"("values":[1,2,null])");
  EXPECT_EQ(query({"by-id", "--from", "2"}),
            R"("rows":[{"key":2,"value":2},{"key":10,"value":1}])");
  EXPECT_EQ(query({"pairs", R"(["a",2])"}), R"("values":[2])");
  EXPECT_EQ(query({"pairs", "--prefix", R"(["a"])"}),
            R"("rows":[{"key":["a",2],"value":2},{"key":["a",10],"value":1}])");
  EXPECT_EQ(query({"latest", "--top", "1", "--by", "text"}),
            R"("rows":[{"key":"a","value":)" + row(2, "a", "z") + "}]");
  EXPECT_THAT(query({"by-id", "two"}), HasSubstr("expected a whole number"));

  EXPECT_EQ(answer(job.tine("call", {"ids-of", "a b nobody"})), R"("rows":[-3])");
  expect_failure(job.tine("call", {"ids-of", "a b", "--limit", "1"}), {"rows"});
  expect_failure(job.tine("call", {"idsof", "a"}), {"ids-of"});
  const std::string described = job.tine("describe", {}).out;
  EXPECT_THAT(described,
              HasSubstr(R"("functions":["ids-of","large","moved","distinct","grouped"])"));
  EXPECT_THAT(described, HasSubstr(R"x("key":"(string, int)")x"));
  EXPECT_EQ(Description(described).consumed, 5);
}

}  // namespace
}  // namespace tine::test
