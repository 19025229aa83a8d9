#include "findings.hpp"

#include <gmock/gmock.h>

namespace tine::detail {
namespace {

/// A job that reads nothing, and has had this moment for so many seconds.
Status unchanged(const Moment& moment, std::size_t seconds) {
  Status status{.lag = moment.lag, .sources = {{.name = "bids", .lag = moment.lag}}};
  status.recent.history.assign(seconds, moment);
  return status;
}

std::string verdict(const Status& status, const Progress& progress = {}) {
  const Finding worst = findings_of(status, {}, Rest::none, Plan(), progress).at(0);
  return worst.tone + " " + worst.kind;
}

TEST(Findings, AFillExplainsABacklog) {
  Progress progress;
  progress.fill.emplace();
  EXPECT_EQ(verdict(unchanged({.lag = 500}, 60), progress), "warn filling");
}

TEST(Findings, ABacklogThatIsNotReadIsBadOnlyIfNothingCommitsForLong) {
  EXPECT_EQ(verdict(unchanged({.lag = 500}, 60)), "bad stuck");
  EXPECT_EQ(verdict(unchanged({.lag = 500}, 3)), "warn stuck");
  EXPECT_EQ(verdict(unchanged({.lag = 500, .commit_seconds = 0.1}, 60)), "warn stuck");
}

TEST(Findings, AnUnknownLagIsNotIdleness) {
  EXPECT_EQ(verdict(unchanged({.lag = 0}, 60)), "good idle");
  EXPECT_EQ(verdict(unchanged({.lag = std::nullopt}, 1)), "warn source");
  EXPECT_EQ(verdict(unchanged({.lag = std::nullopt}, 60)), "bad source");
}

}  // namespace
}  // namespace tine::detail
