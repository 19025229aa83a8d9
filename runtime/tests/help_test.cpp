#include "help.hpp"

#include <gmock/gmock.h>

#include "tine/topology.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

TEST(Help, ListsEachParameterOnceWithItsTypeAndDefault) {
  const auto build = [](Topology& topology) {
    topology.param<std::string>("city", "Oslo");
    topology.param<std::int16_t>("floor", -5);
    topology.param<std::int16_t>("floor", -5);
    topology.param<double>("rate", 0.5);
    topology.param<bool>("strict", true);
    topology.param<Duration>("gap", 90s);
    topology.param<Time>("since", Time(2s));
  };
  EXPECT_THAT(job_help("job", build, {"job", "--help", "--param", "floor=7"}, {}), HasSubstr(R"(
Parameters:
  --param city=TEXT           Default: "Oslo".
  --param floor=INTEGER       Default: -5.
  --param rate=NUMBER         Default: 0.5.
  --param strict=true|false   Default: true.
  --param gap=DURATION        Default: 90s.
  --param since=TIMESTAMP     Default: 2000.

)"));
  EXPECT_THAT(job_help("job", [](Topology&) {}, {"job"}, {}), Not(HasSubstr("Parameters")));
}

TEST(Help, AsksForARequiredParameterBeforeItNamesTheSources) {
  const auto build = [](Topology& topology) {
    topology.param<Duration>("size");
    topology.source("in");
  };
  EXPECT_THAT(job_help("job", build, {"job", "--help"}, {}),
              testing::AllOf(HasSubstr("job run --data DIR --param size=DURATION [FLAGS]"),
                             HasSubstr("needs --param size=DURATION"), HasSubstr("Required."),
                             Not(HasSubstr("none"))));
  EXPECT_THAT(job_help("job", build, {"job", "--help", "--param", "size=0s"}, {}),
              HasSubstr("--data DIR --source in=ADDRESS --param size=DURATION [FLAGS]"));
}

}  // namespace
}  // namespace tine::detail
