#include "tine/detail/progress.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/quantity.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::HasSubstr;

Progress two_sources() {
  return {.partitions = {{"bids", {"b", 0}},
                         {"bids", {"b", 1}},
                         {"logs", {"eu", 0}},
                         {"logs", {"us", 0}}},
          .watermarks = {{"bids", Time()}, {"logs", Time()}}};
}

TEST(RecordAddress, WhatIsPrintedNamesTheSameRecord) {
  const Progress progress = two_sources();
  EXPECT_EQ(record_address(progress, 1, 41), "bids:1@41");
  EXPECT_EQ(record_address(progress, 3, 0), "logs/us:0@0");
  for (std::size_t id = 0; id < progress.partitions.size(); ++id) {
    const RecordAddress address = parse_record_address(record_address(progress, id, 1LL << 40));
    EXPECT_EQ(find_partition(progress, address), id);
    EXPECT_EQ(address.offset, 1LL << 40);
  }
}

TEST(RecordAddress, SaysWhyItNamesNoPartition) {
  const auto error = [](const char* text) {
    return error_of([&] { find_partition(two_sources(), parse_record_address(text)); });
  };
  EXPECT_THAT(error("logs:0@1"), HasSubstr("write logs/TOPIC:0@1"));
  EXPECT_THAT(error("bids:2@1"), HasSubstr("no partition 2"));
  EXPECT_THAT(error("asks:0@1"), HasSubstr("no source \"asks\""));
  for (const char* text :
       {"", "bids", "bids:0", "bids@1", ":0@1", "bids:@1", "bids:0@", "bids:-1@1", "bids:0@-1",
        "bids:0@1x", "bids:0@1#", "bids:0@1#x", "bids:0@99999999999999999999"}) {
    EXPECT_THAT(error(text), HasSubstr("is not SOURCE:PARTITION@OFFSET")) << text;
  }
}

TEST(RecordAddress, MayCarryACheck) {
  const RecordAddress address = parse_record_address("bids:1@41#977");
  EXPECT_EQ(address.offset, 41);
  EXPECT_EQ(address.check, 977U);
  EXPECT_EQ(parse_record_address("bids:1@41").check, 0U);
}

TEST(RowAddress, Parses) {
  EXPECT_EQ(parse_row_address("alerts:12@3"), (RowAddress{"alerts", 12, 3}));
  EXPECT_THAT(error_of([] { parse_row_address("alerts:12"); }), HasSubstr("SINK:TXID@ROW"));
}

TEST(Quantity, ReadsWhatPeopleType) {
  for (const char* text : {"1536M", "1536mb", "1.5G", "1.5 GiB", "1610612736"}) {
    EXPECT_EQ(parse_bytes(text), std::uint64_t{1536} << 20) << text;
  }
  for (const char* text : {"90s", "90000ms", "1.5m", "1.5 min", "0.025H"}) {
    EXPECT_EQ(parse_duration(text), 90s) << text;
  }
  EXPECT_EQ(parse_count("010", 1, 10), 10U);
}

TEST(Quantity, ADurationIsWrittenAsItIsRead) {
  for (const char* text : {"0s", "1500ms", "90s", "5m", "36h", "7d"}) {
    EXPECT_EQ(duration_text(parse_duration(text, 0s)), text);
  }
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_THAT(error_of([] { parse_duration("0s"); }), HasSubstr("from 1 ms"));
}

TEST(Quantity, OnlyNoTimeAtAllNeedsNoUnit) {
  EXPECT_EQ(parse_duration("0", 0s), 0s);
  EXPECT_THAT(error_of([] { parse_duration("5000"); }), HasSubstr("such as 250ms, 30s"));
}

TEST(Quantity, RefusesTheRest) {
  for (const char* text : {"", "G", "-1", "1,5", "1x", "nan", "inf", "1e30"}) {
    EXPECT_THAT(error_of([&] { parse_bytes(text); }), HasSubstr("such as 512M")) << text;
    EXPECT_THAT(error_of([&] { parse_duration(text); }), HasSubstr("such as 250ms")) << text;
    EXPECT_THAT(error_of([&] { parse_count(text, 1, 9); }), HasSubstr("from 1 to 9")) << text;
  }
}

}  // namespace
}  // namespace tine::detail
