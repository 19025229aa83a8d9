#include "tine/detail/flag_words.hpp"

#include <gmock/gmock.h>

namespace tine::detail {
namespace {

TEST(FlagWords, ReadsBothSpellingsAndGivesTheSameWordsBack) {
  const std::vector<std::string> words{"stray", "--source",   "a=file:x", "--memory=1G",
                                       "more",  "--inactive", "--param=", "--drop-state",
                                       "-x",    "--skip"};
  const GivenFlags flags = flags_in(words);
  EXPECT_EQ(words_of(flags), words);
  EXPECT_EQ(value_of(flags, "--source"), "a=file:x");
  EXPECT_EQ(value_of(flags, "--memory"), "1G");
  EXPECT_EQ(value_of(flags, "--drop-state"), "-x");
  EXPECT_EQ(value_of(flags, "--inactive"), "");
  EXPECT_EQ(value_of(flags, "--skip"), "");
  EXPECT_EQ(value_of(flags, "--mem"), std::nullopt);
}

TEST(FlagWords, AnAddedFlagReplacesOnlyTheSameSetting) {
  const GivenFlags kept = flags_in({"--on-error", "skip", "--source=a=file:1", "--source=b=file:2",
                                    "--sink=a=stdout:", "--skip=a:0@1", "--skip=a:0@2"});
  const GivenFlags added =
      flags_in({"--on-error=stop", "--source", "a=file:3", "--skip", "a:0@2", "--skip=a:0@3"});
  EXPECT_THAT(words_of(overlaid(kept, added)),
              testing::ElementsAre("--source=b=file:2", "--sink=a=stdout:", "--skip=a:0@1",
                                   "--on-error=stop", "--source", "a=file:3", "--skip", "a:0@2",
                                   "--skip=a:0@3"));
}

}  // namespace
}  // namespace tine::detail
