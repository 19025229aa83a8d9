#include "tine/formats/text.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/format.hpp"

namespace tine {
namespace {

using detail::parse_time;
using test::error_of;
using testing::HasSubstr;

static_assert(SourceFormat<decltype(text())> && SinkFormat<decltype(text()), std::string>);

TEST(Text, MustBeUtf8UnlikeBytes) {
  EXPECT_EQ(text().decode({.value = "café"}), "café");
  EXPECT_EQ(bytes().decode({.value = "caf\xE9"}), "caf\xE9");
  EXPECT_THAT(error_of([] { text().decode({.value = "caf\xE9"}); }), HasSubstr("at byte 4"));
  std::string out;
  EXPECT_THAT(error_of([&] { text().encode("\xC0\x80", out); }), HasSubstr("at byte 1"));
}

TEST(Text, AnyBytesCanBeQuoted) {
  EXPECT_EQ(detail::excerpt(""), R"("")");
  EXPECT_EQ(detail::excerpt("caf\xE9"), R"("caf\xe9")");
  EXPECT_EQ(detail::excerpt("\xF0\x9F é\"\n"), R"("\xf0\x9f é\"\n")");
  EXPECT_EQ(detail::excerpt(std::string(59, 'a') + "é"),
            '"' + std::string(59, 'a') + R"(\xc3"...)");
}

TEST(Text, FindsAStrayByteAnywhereInALine) {
  for (std::size_t size = 1; size < 130; ++size) {
    for (std::size_t at = 0; at <= size; ++at) {
      std::string line(size + 1, 'a');
      line[at] = '\x80';
      ASSERT_EQ(detail::is_utf8({line.data(), size}), at == size) << at << " of " << size;
    }
  }
}

TEST(TimeText, ReadsEachSpellingOfOneInstant) {
  for (const auto* text :
       {"1706702400000", "2024-01-31T12:00:00Z", "2024-01-31 12:00:00 UTC", "2024-01-31t12:00z",
        "2024-01-31T13:00:00+01:00", "2024-01-31 06:30:00 -0530", "2024-01-31 14:00:00+02",
        "2024-01-31T11:30:00-00:30", "20240131T120000Z", "2024-01-31T12:00:00.000999999Z"}) {
    EXPECT_EQ(parse_time(text), Time(Duration(1706702400000))) << text;
  }
  EXPECT_EQ(parse_time("1969-12-31T23:59:59,75Z"), Time(Duration(-250)));
  EXPECT_EQ(parse_time("9999-12-31T23:59:59.999Z"), Time(Duration(253402300799999)));
}

TEST(TimeText, RefusesWhatIsAmbiguousOrImpossible) {
  for (const auto* text : {"2024-01-31T12:00:00", "2024-01-31"}) {
    EXPECT_THAT(error_of([&] { parse_time(text); }), HasSubstr("no time zone")) << text;
  }
  for (const auto* text :
       {"", "01/02/2024", "01-02-24 10:00:00Z", "2023-02-29T00:00:00Z", "2024-01-31T25:00:00Z",
        "2024-01-31T12:00:00Zx", "1.5.1", "2024-01-31T12:00:00+99:00"}) {
    EXPECT_THAT(error_of([&] { parse_time(text); }), HasSubstr("is not a time")) << text;
  }
  EXPECT_THAT(error_of([] { parse_time("99999999999999999999"); }), HasSubstr("out of range"));
}

}  // namespace
}  // namespace tine
