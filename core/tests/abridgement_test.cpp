#include "tine/detail/abridgement.hpp"

#include <gmock/gmock.h>

#include <random>

#include "scratch.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

/// A progress, and plain lists that say the same.
struct Modelled {
  Progress progress;
  std::vector<PartitionProgress> partitions;
  std::vector<std::string> interventions;
};

/// Each is made from some earlier one by a few changes.
std::vector<Modelled> related_progresses(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Modelled> all(1);
  while (all.size() < 60) {
    Modelled next = all[all.size() - 1 - random() % std::min<std::size_t>(all.size(), 3)];
    for (auto added = random() % 20; added > 0; --added) {
      next.progress.partitions.push_back(next.partitions.emplace_back(PartitionProgress{"in"}));
    }
    for (auto moved = random() % 5; moved > 0 && !next.partitions.empty(); --moved) {
      const std::size_t id = random() % next.partitions.size();
      next.partitions[id].position.offset = static_cast<std::int64_t>(random() % 3);
      next.progress.partitions.set(id, next.partitions[id]);
    }
    if (random() % 8 == 0) {
      next.partitions.resize(next.partitions.size() * 3 / 4);
      next.progress.partitions.truncate(next.partitions.size());
    }
    if (random() % 4 == 0) {
      next.progress.interventions.push_back(
          next.interventions.emplace_back(std::to_string(random())));
    }
    all.push_back(std::move(next));
  }
  return all;
}

TEST(Abridgement, KeepsOnlyWhatDiffersAndIsUndone) {
  const std::vector<Modelled> all = related_progresses(1);
  for (const Modelled& base : all) {
    for (const Modelled& whole : all) {
      std::vector<PartitionProgress> differing;
      for (std::size_t id = 0; id < whole.partitions.size(); ++id) {
        if (id < base.partitions.size() && base.partitions[id] == whole.partitions[id]) continue;
        differing.push_back(whole.partitions[id]);
      }
      Progress sent = whole.progress;
      const std::optional<Abridgement> abridgement = abridge(sent, base.progress);
      ASSERT_TRUE(sent.partitions.to_vector() == differing);

      auto received = decoded<Progress>(encoded(sent));
      complete(received, abridgement, base.progress);
      ASSERT_TRUE(received.partitions.to_vector() == whole.partitions);
      ASSERT_EQ(received.interventions.to_vector(), whole.interventions);
    }
  }
}

TEST(Abridgement, RefusesPlacesThatDoNotFit) {
  const Progress base{.partitions = {{"in"}, {"in"}}};
  for (const ListPlaces& places :
       {ListPlaces{2, {}}, {2, {0, 1}}, {2, {2}}, {4, {3}}, {4, {2}}, {~0U, {0}}}) {
    Progress one{.partitions = {{"in"}}};
    EXPECT_THAT(test::error_of([&] { complete(one, Abridgement{places}, base); }),
                testing::HasSubstr("does not follow"));
  }
}

}  // namespace
}  // namespace tine::detail
