#include "tine/detail/leader.hpp"

#include <gmock/gmock.h>

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

/// Member 1 leads a job of two slots, over a ledger that answers at once.
class LeaderTest : public testing::Test {
 protected:
  LeaderTest() { ledger.layout.snapshots.resize(2); }

  void settle() {
    now += 1s;
    const Overloaded obey{
        [&](Leader::Send& send) {
          if (auto* record = std::get_if<ClusterRecord>(&send.message)) announced = *record;
        },
        [&](Leader::Read /*read*/) { leader.on_read(ledger, version); },
        [&](Leader::Write& write) {
          if (write.version != version) return leader.on_ledger_failed(now);
          ledger = write.record;
          leader.on_written(++version);
        },
        [&](Leader::Warn& warn) { warnings.push_back(warn.text); },
    };
    for (auto commands = leader.advance(now); !commands.empty(); commands = leader.advance(now)) {
      for (Leader::Command& command : commands) std::visit(obey, command);
    }
  }
  void list(std::vector<Candidate> members) {
    leader.on_members(std::move(members));
    settle();
  }
  void tell(MemberId from, ToLeader message) {
    leader.on_message(from, std::move(message), now);
    settle();
  }
  void snapshot(WorkerId slot) {
    const Seat seat = ledger.seats[slot];
    tell(seat.member,
         SnapshotTaken{ledger.entry.epoch, {ledger.layout.number, slot, 0, seat.since}});
  }

  Leader leader{{}, {.id = 1, .address = "one"}};
  Leader::Instant now;
  ClusterRecord ledger;
  Registry::Version version = 0;
  ClusterRecord announced;
  std::vector<std::string> warnings;
};

TEST_F(LeaderTest, SaysOnceHowManyProcessesItWaitsFor) {
  list({{1}});
  settle();
  EXPECT_THAT(warnings, ElementsAre("the job has 2 slots, and waits for 1 more process"));
  EXPECT_EQ(version, 0);
}

TEST_F(LeaderTest, GivesEveryWorkerTheThreadsOfTheSmallestThatIsSeated) {
  list({{1, "", 8}, {2, "", 4}, {3, "", 1}});
  EXPECT_EQ(announced.layout.threads, 4);
}

TEST_F(LeaderTest, ConfirmsADeactivationOnlyOnceNothingMoreCanCommit) {
  const auto offer_work = [&](Attempt after) {
    for (const MemberId worker : {1, 2}) tell(worker, Ready{1, after, true});
  };
  list({{1}, {2}, {3}});
  offer_work(0);
  list({{1}, {2}, {.id = 3, .inactive = 7}});
  for (const MemberId worker : {1, 2}) tell(worker, Processed{1, 1, {.wrote = true}});
  EXPECT_THAT(ledger.paused_for, testing::IsEmpty());
  offer_work(1);
  for (const MemberId worker : {1, 2}) tell(worker, Prepared{1, 1});
  EXPECT_EQ(ledger.entry.txid, 1U);
  EXPECT_THAT(ledger.paused_for, ElementsAre(testing::Pair(3, 7)));
  EXPECT_TRUE(leader.coordinator()->idle());

  list({{1}, {2}});
  EXPECT_THAT(ledger.paused_for, testing::IsEmpty());
  EXPECT_FALSE(leader.coordinator()->idle());
}

TEST_F(LeaderTest, NamesAWorkerThatLeftAndSeatsAStandby) {
  list({{1}, {2, "two"}, {3}});
  list({{1}, {3}});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the worker at two has left")));
  EXPECT_EQ(announced.entry.epoch, 2);
  EXPECT_EQ(announced.slot_of(3), 1);
}

TEST_F(LeaderTest, RegistersASnapshotOnlyFromTheSlotsHolderInThisEpoch) {
  list({{1}, {2}, {3}});
  tell(3, SnapshotTaken{1, {1, 0, 0, 1}});
  tell(2, SnapshotTaken{1, {1, 0, 0, 1}});
  tell(1, SnapshotTaken{0, {1, 0, 0, 1}});
  EXPECT_TRUE(ledger.layout.snapshots[0].empty());
  snapshot(0);
  EXPECT_THAT(ledger.layout.snapshots[0], ElementsAre(Snapshot{1, 0, 0, 1}));
}

TEST_F(LeaderTest, RescalesOnceEachNewOwnerHasItsCopyAndTheSinksHaveAllOutput) {
  std::vector<Candidate> members{{1}, {2}, {3}};
  list(members);
  tell(3, RescaleWanted{1, 3});
  snapshot(0);
  EXPECT_THAT(announced.layout.next.value().origin, testing::IsEmpty());
  snapshot(1);
  EXPECT_EQ(announced.layout.next.value().origin.size(), 2);
  for (WorkerId slot = 0; slot < 3; ++slot) {
    EXPECT_FALSE(announced.handing_over);
    members[slot].next_copy = {{2, slot, 3}, 0};
    list(members);
  }
  EXPECT_TRUE(announced.handing_over);
  tell(1, Delivered{1});
  EXPECT_EQ(announced.layout.workers(), 2);
  tell(2, Delivered{1});
  EXPECT_EQ(announced.layout.workers(), 3);
  EXPECT_EQ(announced.layout.origin.size(), 2);

  tell(3, RescaleWanted{1, 3});
  EXPECT_FALSE(announced.layout.next) << "that request was for the layout before";
}

TEST_F(LeaderTest, HandsOverToAWarmBuildEvenIfASinkStaysAway) {
  std::vector<Candidate> members{{1}, {2}, {.id = 3, .build = 7}, {.id = 4, .build = 7}};
  members[2].copied_layout = 1;
  list(members);
  EXPECT_FALSE(ledger.handing_over);
  members[3].copied_layout = 1;
  list(members);
  EXPECT_TRUE(ledger.handing_over);
  now += 1min;
  settle();
  EXPECT_EQ(ledger.builds.current, 7);
  EXPECT_THAT(ledger.seats, testing::IsEmpty());

  members.pop_back();
  list(members);
  EXPECT_EQ(ledger.builds.current, 0) << "it lost a member before its first commit";
  EXPECT_EQ(ledger.seats.size(), 2);
}

TEST_F(LeaderTest, KeepsTheJobFromABuildThatWasStartedEarlier) {
  std::vector<Candidate> members{{.id = 1, .first_id = 3},
                                 {.id = 2, .first_id = 4},
                                 {.id = 5, .build = 7, .copied_layout = 1, .first_id = 1},
                                 {.id = 6, .build = 7, .copied_layout = 1, .first_id = 2}};
  list(members);
  EXPECT_EQ(ledger.seats.size(), 2);
  EXPECT_FALSE(ledger.handing_over);
  members[2].first_id = members[3].first_id = std::nullopt;
  list(members);
  EXPECT_TRUE(ledger.handing_over);
}

TEST_F(LeaderTest, NeverGoesBackToABuildThatHasHadItsTurn) {
  ledger.builds = {.current = 7};
  list({{.id = 1, .has_served = true}, {.id = 2, .has_served = true}});
  EXPECT_EQ(version, 0);
}

TEST_F(LeaderTest, KeepsTheLayoutIfThereAreTooFewProcessesForTheNewOne) {
  list({{1}, {2}});
  tell(2, RescaleWanted{1, 3});
  snapshot(0);
  snapshot(1);
  EXPECT_EQ(announced.layout.number, 1);
  EXPECT_NE(leader.coordinator(), nullptr);
}

TEST_F(LeaderTest, EndsEveryMemberWithTheCauseOfAFatalFailure) {
  list({{1}, {2}, {3}});
  tell(2, Failed{1, {.kind = Failure::Kind::fatal, .cause = "bad row"}});
  ASSERT_TRUE(announced.ending);
  EXPECT_THAT(announced.ending->members, ElementsAre(1, 2, 3));
  EXPECT_EQ(announced.ending->failure.value().cause, "bad row");
}

TEST_F(LeaderTest, PassesOnAnEndingThatNamesIt) {
  ledger.ending = {{1, 2}};
  list({{1}, {2}});
  EXPECT_TRUE(announced.ends(2));
  EXPECT_EQ(version, 0);
}

TEST_F(LeaderTest, BeginsANewRunAfterTheEndingOfOthers) {
  ledger.ending = {{0}};
  list({{1}, {2}});
  EXPECT_FALSE(ledger.ending);
  EXPECT_EQ(ledger.entry.epoch, 1);
}

}  // namespace
}  // namespace tine::detail
