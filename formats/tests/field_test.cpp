#include "tine/field.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/json.hpp"

namespace tine::fields {

struct Stamps {
  std::optional<Time> plain, s, ms, us, ns;
};
BOOST_DESCRIBE_STRUCT(Stamps, (), (plain, s, ms, us, ns))

}  // namespace tine::fields

namespace tine {
template <>
inline constexpr Field field<&fields::Stamps::s>{.name = "@timestamp", .unit = TimeUnit::seconds};
template <>
inline constexpr Field field<&fields::Stamps::ms>{.unit = TimeUnit::milliseconds};
template <>
inline constexpr Field field<&fields::Stamps::us>{.unit = TimeUnit::microseconds};
template <>
inline constexpr Field field<&fields::Stamps::ns>{.unit = TimeUnit::nanoseconds};
}  // namespace tine

namespace tine::fields {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// 2023-11-14T22:13:20Z
constexpr std::int64_t kMoment = 1'700'000'000'000;

/// The parameter is the format.
class TimeField : public testing::TestWithParam<std::string> {
 protected:
  static std::int64_t read(const std::string& name, const std::string& text) {
    const RawHeader headers[] = {{detail::kCsvSeparator, ","}, {detail::kCsvHeader, name}};
    const std::string value = text.find('T') == std::string::npos ? text : '"' + text + '"';
    const Stamps all = GetParam() == "csv"
                           ? csv<Stamps>().decode({.value = text, .headers = headers})
                           : json<Stamps>().decode({.value = "{\"" + name + "\":" + value + "}"});
    for (const auto& time : {all.plain, all.s, all.ms, all.us, all.ns}) {
      if (time) return time->time_since_epoch().count();
    }
    return -1;
  }
};

TEST_P(TimeField, IsReadInItsUnit) {
  EXPECT_EQ(read("plain", "1700000000123"), kMoment + 123);
  EXPECT_EQ(read("plain", "1700000000123.9"), kMoment + 123);
  EXPECT_EQ(read("@timestamp", "1700000000"), kMoment);
  EXPECT_EQ(read("@timestamp", "1700000000.123"), kMoment + 123);
  EXPECT_EQ(read("us", "1700000000123999"), kMoment + 123);
  EXPECT_EQ(read("ns", "1700000000123999999"), kMoment + 123);
  EXPECT_EQ(read("us", "-1001"), -2);
  EXPECT_EQ(read("ms", "1700000000"), 1'700'000'000);
}

TEST_P(TimeField, ThatIsPlainlyInAnotherUnitIsRefusedWithTheCure) {
  for (const auto& [text, unit] : {std::pair("1700000000", "seconds"),
                                   {"1700000000.5", "seconds"},
                                   {"1700000000123456", "microseconds"},
                                   {"1700000000123456789", "nanoseconds"}}) {
    EXPECT_THAT(test::error_of([text = text] { read("plain", text); }),
                AllOf(HasSubstr("tine::field<"), HasSubstr(std::string("TimeUnit::") + unit)));
  }
  EXPECT_EQ(read("plain", "60000"), 60'000);
}

TEST_P(TimeField, MayNameItsZoneAfterTheOffset) {
  EXPECT_EQ(read("plain", "2023-11-14T23:13:20.123456+01:00[Europe/Paris]"), kMoment + 123);
  EXPECT_EQ(read("ns", "2023-11-14T22:13:20Z[UTC]"), kMoment);
  EXPECT_THAT(test::error_of([] { read("plain", "2023-11-14T23:13:20[Europe/Paris]"); }),
              testing::Ne("no error"));
}

INSTANTIATE_TEST_SUITE_P(Formats, TimeField, testing::Values("json", "csv"));

TEST(Fields, AreWrittenSoThatTheyReadBack) {
  const Time time{Duration(kMoment + 123)};
  std::string text;
  json().encode(Stamps{time, time}, text);
  EXPECT_THAT(text, testing::StartsWith(
                        R"({"plain":1700000000123,"@timestamp":"2023-11-14T22:13:20.123Z")"));
  EXPECT_EQ(json<Stamps>().decode({.value = text}).s, time);
}

}  // namespace
}  // namespace tine::fields
