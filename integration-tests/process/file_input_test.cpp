#include <fmt/core.h>

#include "job_test.hpp"

namespace tine::test {
namespace {

using FileInput = JobTest;

TEST_F(FileInput, FromManyHostsLosesNothingToLateness) {
  constexpr int kHosts = 11;
  constexpr int kBids = 1100;
  constexpr std::int64_t kMorning = 1'700'000'040'000;
  const auto directory = scratch / "in";
  for (int bid = 0; bid < kBids; ++bid) {
    // The first host stops early, and must not hold time back.
    const auto host = directory / fmt::format("host-{}", bid < 300 ? bid % kHosts : 1 + bid % 10);
    std::filesystem::create_directories(host);
    append_file(
        host / "bids.jsonl",
        fmt::format(R"({{"auction":1,"bidder":"b","price":500,"at":{}}})", kMorning + 1000 * bid) +
            "\n");
  }
  const Words lines =
      lines_of(catch_up({"auctions", "run", "--data", data, "--source",
                         "bids=file:" + directory.string(), "--sink", "busy-auctions=stdout:"})
                   .out);
  ASSERT_GT(lines.size(), 15U);
  for (const std::string& line : lines) {
    const auto start = std::max(number_in(line, "start"), kMorning);
    EXPECT_EQ(number_in(line, "value"), (number_in(line, "end") - start) / 1000) << line;
  }
}

TEST_F(FileInput, LooksUpEveryRowInABackfill) {
  constexpr int kRows = 60'000;
  const std::string padding(500, 'x');
  std::string table;
  for (int id = 0; id < kRows; ++id) table += row(id, "k", padding) + "\n";
  append_file(scratch / "table", table);
  Words wanted;
  for (int id = kRows - 3000; id <= kRows; ++id) wanted.push_back(row(id, "k"));
  catch_up(test_job("lookups", input(wanted)) +
           Words{"--source", "table=file:" + (scratch / "table").string(), "--memory", "64M"});
  EXPECT_EQ(dump("outcomes"), (Totals{{"found", 3000}, {"missed", 1}}));
}

}  // namespace
}  // namespace tine::test
