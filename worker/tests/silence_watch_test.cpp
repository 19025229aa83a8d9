#include "silence_watch.hpp"

#include <gmock/gmock.h>

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

class SilenceWatchTest : public testing::Test {
 protected:
  void append(std::size_t partition) {
    ++progress.partitions[partition].position.offset;
    progress.partitions[partition].watermark = Time(++event_time);
  }
  std::vector<std::string> after(Duration time) {
    return watch.warnings(plan, progress, now += time);
  }

  Plan plan{.sources = {{.name = "bids", .event_time = EventTimeSpec{}}}};
  Progress progress{.partitions = {{"bids", {"t", 0}}, {"bids", {"t", 1}}}};
  SilenceWatch watch;
  SilenceWatch::Clock::time_point now;
  Duration event_time{0};
};

TEST_F(SilenceWatchTest, WarnsOnceForEachSilenceThatHoldsOthersBack) {
  for (int silence = 0; silence < 2; ++silence) {
    append(0);
    EXPECT_THAT(after(1s), testing::IsEmpty());
    append(0);
    EXPECT_THAT(after(59s), testing::IsEmpty());
    EXPECT_THAT(after(1s), testing::ElementsAre(testing::HasSubstr("topic t, partition 1")));
    append(0);
    EXPECT_THAT(after(1h), testing::IsEmpty());
    append(1);
  }
}

TEST_F(SilenceWatchTest, ASourceThatIsAllSilentIsFine) {
  append(0);
  EXPECT_THAT(after(1s), testing::IsEmpty());
  EXPECT_THAT(after(1h), testing::IsEmpty());
}

TEST_F(SilenceWatchTest, ASourceThatMayIdleIsFine) {
  plan.sources[0].event_time->idle = 1h;
  for (int minute = 0; minute < 3; ++minute) {
    append(0);
    EXPECT_THAT(after(1min), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace tine::detail
