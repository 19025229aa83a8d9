#include "silence_watch.hpp"

#include <gmock/gmock.h>

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SilenceWatchTest : public testing::Test {
 protected:
  void append(std::size_t partition) {
    PartitionProgress moved = progress.partitions[partition];
    ++moved.position.offset;
    moved.watermark = Time(++event_time);
    progress.partitions.set(partition, moved);
  }
  std::vector<std::string> after(Duration time) { return watch.warnings(plan, progress, time); }

  Plan plan{.sources = {{.name = "bids", .event_time = EventTimeSpec{}}}};
  Progress progress{.partitions = {{"bids", {"t", 0}}, {"bids", {"t", 1}}},
                    .watermarks = {{"bids", Time::min()}}};
  SilenceWatch watch;
  Duration event_time{0};
};

TEST_F(SilenceWatchTest, WarnsOnceForEachSilenceThatHoldsOthersBack) {
  for (int silence = 0; silence < 2; ++silence) {
    append(0);
    EXPECT_THAT(after(1s), IsEmpty());
    append(0);
    EXPECT_THAT(after(59s), IsEmpty());
    EXPECT_THAT(after(1s), ElementsAre(HasSubstr("topic t, partition 1")));
    append(0);
    EXPECT_THAT(after(1h), IsEmpty());
    append(1);
  }
}

TEST_F(SilenceWatchTest, WarnsThoughNoPartitionHasFurtherInput) {
  append(0);
  EXPECT_THAT(after(1s), IsEmpty());
  EXPECT_THAT(after(1min), ElementsAre(HasSubstr("topic t, partition 1")));
}

TEST_F(SilenceWatchTest, WarnsAtTheEndOfTheInput) {
  event_time = 1h;
  append(0);
  EXPECT_THAT(watch.last_warnings(plan, progress), ElementsAre(HasSubstr("partition 1")));
}

TEST_F(SilenceWatchTest, PartitionsThatAreLevelHoldNothingBack) {
  progress.partitions = {{"bids", {"t", 0}, {}, Time(1h)}, {"bids", {"t", 1}, {}, Time(1h)}};
  EXPECT_THAT(after(1s), IsEmpty());
  EXPECT_THAT(after(1h), IsEmpty());
}

TEST_F(SilenceWatchTest, AnIdlePartitionThatTimeHasPassedIsFine) {
  plan.sources[0].event_time->idle = 1s;
  for (int minute = 0; minute < 3; ++minute) {
    append(0);
    progress.watermarks["bids"] = Time(event_time);
    EXPECT_THAT(after(1min), IsEmpty());
  }
}

}  // namespace
}  // namespace tine::detail
