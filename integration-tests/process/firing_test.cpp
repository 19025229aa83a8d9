#include "relocation.hpp"
#include "surge.hpp"

namespace tine::test {
namespace {

class LongFiring : public JobTest {
 protected:
  Surge surge{scratch};
  Words command = Words{"test-job", "run", "--data", data, "--threads", "2"} + surge.flags();
};

TEST_F(LongFiring, IsExactThoughItIsKilledInTheMiddle) {
  for (int kill = 0; kill < 3 && surge.ids().size() + 1000 < Surge::kWindows; ++kill) {
    const std::uintmax_t given = surge.bytes();
    Process job(command);
    EXPECT_TRUE(eventually([&] { return surge.bytes() > given; }));
    job.end(SIGKILL);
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

class FanOut : public JobTest {
 protected:
  FanOut() { catch_up(command); }

  static Totals revenue(LiveJob& job, const Words& after = {}) {
    Totals totals;
    const detail::ReadOptions options{.after = after, .timeout = std::chrono::minutes(2)};
    for (const std::string& entry : job.client().scan("revenue", {}, options).rows)
      totals[string_in(entry, "key")] = number_in(entry, "value");
    return totals;
  }

  Relocation input{scratch};
  Words command = Words{"cdc-revenue", "run", "--data", data, "--threads", "2"} + input.flags();
};

TEST_F(FanOut, IsSeenByQueriesWholeOrNotAtAll) {
  LiveJob job(command);
  input.move_to("south");
  Totals seen;
  EXPECT_TRUE(eventually([&] { return (seen = revenue(job)) != Relocation::all_in("north"); }));
  EXPECT_EQ(seen, Relocation::all_in("south"));
  input.move_to("west");
  EXPECT_EQ(revenue(job, {"customers:0@2"}), Relocation::all_in("west"));
  EXPECT_TRUE(eventually([&] { return input.steps_to("west") > 2; })) << "it took one batch";
}

TEST_F(FanOut, IsExactThoughItIsKilledInTheMiddle) {
  input.move_to("south");
  Process first(command);
  EXPECT_TRUE(eventually([&] { return input.steps_to("south") > 0; }));
  first.end(SIGKILL);
  EXPECT_EQ(run({"tine", "dump", "--data", data, "revenue", "--top", "1"}).code, 0);
  LiveJob second(command + Words{"--inactive"});
  EXPECT_EQ(revenue(second), Relocation::all_in("south"));
  second.end(SIGKILL);
  EXPECT_EQ(dump("revenue"), Relocation::all_in("south"));
}

}  // namespace
}  // namespace tine::test
