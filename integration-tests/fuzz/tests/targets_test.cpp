#include <gmock/gmock.h>

#include "targets/target.hpp"

namespace tine::fuzz {
namespace {

TEST(FuzzTargets, TakeTheirSeeds) {
  for (const Target& target : all_targets()) {
    const Inputs seeds = target.seeds();
    EXPECT_FALSE(seeds.empty()) << target.name;
    for (const std::string& seed : seeds) {
      EXPECT_NO_THROW(target.read(seed)) << target.name << ": " << testing::PrintToString(seed);
    }
  }
}

/// Each place of a seed is cut off, changed, and made the start of a huge number.
TEST(FuzzTargets, TakeOrRefuseSimpleDamage) {
  constexpr std::size_t kMostPlaces = 200;
  constexpr std::size_t kMostPlacesOfTarget = 3000;
  const std::string huge = std::string(8, '\xff') + '\x7f';
  for (const Target& target : all_targets()) {
    int refusals = 0;
    const Inputs seeds = target.seeds();
    const std::size_t places = std::min(kMostPlaces, 1 + kMostPlacesOfTarget / seeds.size());
    for (const std::string& seed : seeds) {
      for (std::size_t at = 0; at < seed.size(); at += 1 + seed.size() / places) {
        const std::string before = seed.substr(0, at);
        const std::string after = seed.substr(at + 1);
        for (const std::string& bytes : {before, before + '\0' + after, before + huge + after,
                                         before + static_cast<char>(seed[at] + 1) + after}) {
          ASSERT_NO_THROW(refusals += accepts([&] { target.read(bytes); }) ? 0 : 1)
              << target.name << ": " << testing::PrintToString(bytes);
        }
      }
    }
    EXPECT_GT(refusals, 0) << target.name;
  }
}

}  // namespace
}  // namespace tine::fuzz
