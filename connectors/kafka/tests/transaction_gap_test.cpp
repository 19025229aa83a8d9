#include "transaction_gap.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

/// How many of 1,000 small transactions a broker refuses, if its markers take this long.
int refusals(TransactionGap& gap, std::chrono::microseconds markers) {
  int refused = 0;
  for (int i = 0; i < 1000; ++i) {
    const bool too_soon = gap.length() < markers;
    refused += too_soon ? 1 : 0;
    gap.learn(1000, too_soon ? 24ms : 4ms);
  }
  return refused;
}

/// How often a broker is asked that gives these stable offsets in turn, and then the last again.
std::size_t questions(std::int64_t record, const std::vector<std::optional<std::int64_t>>& answers,
                      std::chrono::milliseconds patience = 10s) {
  std::size_t asked = 0;
  await_marker_after(record, std::chrono::steady_clock::now() + patience,
                     [&] { return answers[std::min(asked++, answers.size() - 1)]; });
  return asked;
}

TEST(TransactionGap, TheWaitForAMarkerEndsOnceThatIsStable) {
  EXPECT_EQ(questions(5, {7}), 1U);
  EXPECT_EQ(questions(5, {4, 5, 6, 7}), 4U);
}

TEST(TransactionGap, TheWaitForAMarkerEndsWithNoAnswerOrAtItsDeadline) {
  EXPECT_EQ(questions(5, {4, std::nullopt}), 2U);
  // Its growing pauses leave time for no more.
  EXPECT_LE(questions(5, {4}, 20ms), 20U);
}

TEST(TransactionGap, FollowsTheTimeThatTheBrokerNeeds) {
  TransactionGap gap;
  EXPECT_LT(refusals(gap, 5ms), 30);
  EXPECT_LT(gap.length(), 7ms);
  EXPECT_EQ(refusals(gap, 400us) + refusals(gap, 400us), 0);
  EXPECT_EQ(gap.length(), 500us);
}

TEST(TransactionGap, IsSeldomRefusedByABrokerThatNeedsALittleMoreThanTheLeast) {
  TransactionGap gap;
  EXPECT_LE(refusals(gap, 1500us), 5);
}

TEST(TransactionGap, StaysShortWhateverElseIsSlow) {
  TransactionGap gap;
  for (int i = 0; i < 100; ++i) gap.learn(10'000'000, 300ms);
  EXPECT_EQ(gap.length(), 500us);
  for (int i = 0; i < 100; ++i) gap.learn(1000, 300ms);
  EXPECT_LT(gap.length(), 10ms);
}

}  // namespace
}  // namespace tine::detail::kafka
