#include "tine/detail/cluster_record.hpp"

#include <gmock/gmock.h>

#include "seating.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Snapshot kOrigin{1, 0, 10, 1};
const Snapshot kOlder{2, 0, 20, 3};
const Snapshot kNewer{2, 0, 30, 3};
const Snapshot kOnly{2, 1, 25, 3};

/// Rescaled from one slot to two at txid 10. Members 1 and 2 have held them since epoch 3.
ClusterRecord rescaled() {
  return {.entry = {.epoch = 5, .txid = 40},
          .layout = {.number = 2,
                     .threads = 1,
                     .since = 10,
                     .origin = {kOrigin},
                     .snapshots = {{kOlder, kNewer}, {kOnly}}},
          .seats = {{1, "", 3}, {2, "", 3}}};
}

TEST(ClusterRecord, ReusesADiskOnlyInItsOwnPlaceAndIfTheLogCoversIt) {
  EXPECT_TRUE(can_reuse(rescaled(), 0, DiskState{{2, 0, 2}, 20}));
  EXPECT_TRUE(can_reuse(rescaled(), 0, DiskState{{2, 0, 2}, 40}));
  EXPECT_FALSE(can_reuse(rescaled(), 0, DiskState{{2, 0, 2}, 19}));
  EXPECT_FALSE(can_reuse(rescaled(), 0, DiskState{{2, 1, 2}, 30}));
  EXPECT_FALSE(can_reuse(rescaled(), 1, DiskState{{1, 1, 2}, 10}));
  EXPECT_FALSE(can_reuse(rescaled(), 0, std::nullopt));
}

TEST(ClusterRecord, RefusesADiskAheadOfTheLedger) {
  for (const DiskState disk : {DiskState{{2, 0, 2}, 41}, DiskState{{3, 0, 2}, 40}}) {
    EXPECT_THAT([&] { can_reuse(rescaled(), 0, disk); },
                ThrowsMessage<Error>(HasSubstr("ahead of the ledger at txid 40 of layout 2")));
  }
}

TEST(ClusterRecord, OffersTheNewestRestorePointFirst) {
  EXPECT_THAT(restore_points(rescaled().layout, 0),
              ElementsAre(FieldsAre(30, ElementsAre(kNewer)), FieldsAre(20, ElementsAre(kOlder))));
  EXPECT_THAT(restore_points(rescaled().layout, 1),
              ElementsAre(FieldsAre(25, ElementsAre(kOnly)), FieldsAre(10, ElementsAre(kOrigin))));
}

TEST(ClusterRecord, KeepsTheSnapshotsThatAreRegisteredOrMayYetBe) {
  const Layout layout = rescaled().layout;
  for (const Snapshot& kept : {kOrigin, kOlder, kNewer, {2, 0, 31, 3}, {3, 0, 5, 9}}) {
    EXPECT_FALSE(is_obsolete(layout, kept)) << kept.txid;
  }
  for (const Snapshot& gone : {Snapshot{1, 0, 9, 1}, {2, 0, 15, 3}, {2, 0, 30, 2}}) {
    EXPECT_TRUE(is_obsolete(layout, gone)) << gone.txid;
  }
}

auto is_seat(MemberId member, Epoch since) { return FieldsAre(member, testing::_, since); }

TEST(Seating, LeavesASlotWithItsHolderWhateverDisksOthersHave) {
  const Candidate members[] = {{1}, {2}, {.id = 3, .disk = DiskState{{2, 0, 2}, 40}}};
  EXPECT_THAT(seats_for(rescaled(), members), ElementsAre(is_seat(1, 3), is_seat(2, 3)));
}

TEST(Seating, GivesAFreeSlotToTheDiskThatIsFurthestOnInIt) {
  const Candidate members[] = {{2},
                               {3},
                               {.id = 4, .disk = DiskState{{2, 1, 2}, 40}},
                               {.id = 5, .disk = DiskState{{2, 0, 2}, 20}},
                               {.id = 6, .disk = DiskState{{2, 0, 2}, 30}}};
  EXPECT_THAT(seats_for(rescaled(), members), ElementsAre(is_seat(6, 5), is_seat(2, 3)));
}

TEST(Seating, GivesAMemberWithCopiesTheSlotThatNoOtherHasOnDisk) {
  Candidate members[] = {{.id = 3, .copied_layout = 2},
                         {.id = 4, .disk = DiskState{{2, 0, 2}, 40}}};
  EXPECT_THAT(seats_for(rescaled(), members), ElementsAre(is_seat(4, 5), is_seat(3, 5)));
  members[0].disk = DiskState{{2, 1, 2}, 40};
  EXPECT_THAT(seats_for(rescaled(), members), ElementsAre(is_seat(4, 5), is_seat(3, 5)));
}

TEST(Seating, RenewsEverySeatInANewLayout) {
  ClusterRecord record = rescaled();
  record.layout = {.number = 3, .snapshots = {{}, {}, {}}};
  const Candidate members[] = {{1}, {2}, {3}};
  EXPECT_THAT(seats_for(record, members), ElementsAre(is_seat(1, 5), is_seat(2, 5), is_seat(3, 5)));
}

}  // namespace
}  // namespace tine::detail
