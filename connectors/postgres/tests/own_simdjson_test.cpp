// A job may use simdjson with other flags than Tine. Here its parser has another layout, and its
// inline functions come first in the link of every test of the sink.
#undef SIMDJSON_THREADS_ENABLED
#include <gtest/gtest.h>
#include <simdjson.h>

namespace {

TEST(AJobsOwnSimdjson, WorksBesideTines) {
  simdjson::dom::parser parser;
  const std::string json = R"({"n": 7})";
  EXPECT_EQ(parser.parse(json.data(), json.size())["n"].get_int64().value(), 7);
}

}  // namespace
