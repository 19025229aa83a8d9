#include "tine/detail/member.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace tine::detail {
namespace {

/// Member 7, which a record at epoch 1 and txid 5 seats in the only slot.
class MemberTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(announce(), "take 0, reset, trim 0"); }

  std::string announce() {
    ++record.serial;
    member.on_message(record);
    return advance();
  }
  std::string remind() {
    member.remind();
    return advance();
  }

  /// The commands, in words.
  std::string advance() {
    using Text = std::string;
    const Overloaded words{
        [](Member::Take take) { return fmt::format("take {}", take.slot); },
        [](Member::Leave /*leave*/) { return Text("leave"); },
        [](const Member::Tell& tell) {
          return Text(std::array{"reset", "cut", "prepare", "decided"}[tell.message.index()]);
        },
        [](Member::Checkpoint /*checkpoint*/) { return Text("checkpoint"); },
        [](Member::Trim trim) { return fmt::format("trim {}", trim.through); },
        [](const Member::Send& send) {
          return Text(std::holds_alternative<Failed>(send.message) ? "failed" : "taken");
        },
        [](const Member::End& end) { return "end " + end.failure.value_or(Failure{}).cause; },
    };
    std::string all;
    for (const Member::Command& command : member.advance()) {
      all += (all.empty() ? "" : ", ") + std::visit(words, command);
    }
    return all;
  }

  Member member{7};
  ClusterRecord record{.entry = {1, 5}, .layout = {.snapshots = {{}}}, .seats = {{7, "", 1}}};
};

TEST_F(MemberTest, IgnoresARecordThatIsNotNewer) {
  record.seats[0].member = 8;
  member.on_message(record);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(announce(), "leave");
}

TEST_F(MemberTest, KeepsItsWorkerOnlyWhileItHoldsTheSeatWithoutABreak) {
  record.entry.epoch = 2;
  EXPECT_EQ(announce(), "reset");
  record.entry.epoch = record.seats[0].since = 4;
  EXPECT_EQ(announce(), "leave, take 0, reset, trim 0");
}

TEST_F(MemberTest, RepeatsASnapshotUntilItIsRegisteredAndTrimsThroughTheOlder) {
  member.on_snapshot({1, 0, 4, 1});
  EXPECT_EQ(advance(), "taken");
  EXPECT_EQ(remind(), "taken");
  record.layout.snapshots[0] = {{1, 0, 2, 1}, {1, 0, 4, 1}};
  EXPECT_EQ(announce(), "decided, trim 2");
  EXPECT_EQ(remind(), "");
}

TEST_F(MemberTest, AsksOnceForTheSnapshotThatADrainNeeds) {
  record.draining = true;
  EXPECT_EQ(announce(), "decided, checkpoint");
  EXPECT_EQ(announce(), "decided");
}

TEST_F(MemberTest, ReportsABrokenSinkUntilItLosesTheSeat) {
  member.on_broken({.kind = Failure::Kind::fatal});
  EXPECT_EQ(advance(), "failed");
  EXPECT_EQ(remind(), "failed");
  record.seats[0] = {8, "", 2};
  EXPECT_EQ(announce(), "leave");
  EXPECT_EQ(remind(), "");
}

TEST_F(MemberTest, EndsWithTheCauseOfAnEndingThatNamesIt) {
  record.ending = {{7}, Failure{.cause = "bad row"}};
  EXPECT_EQ(announce(), "end bad row");
}

}  // namespace
}  // namespace tine::detail
