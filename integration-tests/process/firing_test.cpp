#include "surge.hpp"

namespace tine::test {
namespace {

class LongFiring : public JobTest {
 protected:
  Surge surge{scratch};
  Words command = Words{"test-job", "run", "--data", data, "--threads", "2"} + surge.flags();
};

TEST_F(LongFiring, IsExactThoughItIsKilledInTheMiddle) {
  std::size_t given = 0;
  for (int kill = 0; kill < 3 && given < Surge::kWindows; ++kill) {
    Process job(command);
    surge.await_more_than(given);
    job.end(SIGKILL);
    given = surge.ids().size();
    EXPECT_TRUE(kill > 0 || given < Surge::kWindows) << "it all fired in one batch";
  }
  catch_up(command);
  surge.expect_each_id_once();
  EXPECT_EQ(dump("sizes"), (Totals{{std::to_string(Surge::kWindows), 1}}));
}

TEST_F(LongFiring, IsWaitedForByAQueryAfterItsRecord) {
  const std::string windows = std::to_string(Surge::kWindows);
  LiveJob job(command);
  EXPECT_THAT(
      job.tine("query", {"sizes", windows, "--after", "in:0@" + windows, "--timeout=2m"}).out,
      testing::HasSubstr(R"("values":[1])"));
}

}  // namespace
}  // namespace tine::test
