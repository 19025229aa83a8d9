#include "job.hpp"

#include <gtest/gtest.h>

#include <tine/test_driver.hpp>

TEST(Job, CountsEachWordOnceThroughAFailureAndARestart) {
  tine::TestDriver job(build);
  job.push("sentences", "the cat saw the dog");
  job.fail_next_batch();
  job.commit();
  job.restart();
  job.push("sentences", "the dog");
  job.commit();

  const std::map<std::string, std::int64_t> expected{
      {"cat", 1}, {"dog", 2}, {"saw", 1}, {"the", 3}};
  EXPECT_EQ((job.table<std::string, std::int64_t>("counts")), expected);
}
