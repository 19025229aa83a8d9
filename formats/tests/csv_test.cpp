#include "tine/formats/csv.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/format.hpp"

namespace tine {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::HasSubstr;

enum class Size { small, extra_large };
BOOST_DESCRIBE_ENUM(Size, small, extra_large)

struct Sale {
  std::int16_t order_id;
  std::string note;
  std::optional<Size> size;
  std::optional<bool> paid;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (order_id, note, size, paid))

template <class T>
struct One {
  T x;
  BOOST_DESCRIBE_CLASS(One, (), (x), (), ())
};

static_assert(SourceFormat<decltype(csv<Sale>())>);

template <class T>
T read(std::string_view header, std::string_view row, std::string_view separator = ",",
       const CsvOptions& options = {}) {
  const RawHeader headers[] = {{detail::kCsvSeparator, separator}, {detail::kCsvHeader, header}};
  return csv<T>(options).decode({.value = row, .headers = headers});
}

template <class T>
T cell(const std::string& text, std::string_view separator = ",", const CsvOptions& options = {}) {
  return read<One<T>>("x", '"' + text + '"', separator, options).x;
}

TEST(Csv, MatchesColumnsByNameInAnyCase) {
  const auto sale =
      read<Sale>("Size,other,NOTE, Order ID", "Extra Large,?,\"a,\"\"b\"\"\r\nc\", 7");
  EXPECT_EQ(sale.order_id, 7);
  EXPECT_EQ(sale.note, "a,\"b\"\nc");
  EXPECT_EQ(sale.size, Size::extra_large);
  EXPECT_EQ(sale.paid, std::nullopt);
  EXPECT_EQ(read<Sale>("note\tpaid\torder_id", "\tTRUE\t1", "\t").paid, true);
}

TEST(Csv, AQuoteInsideAnUnquotedFieldIsText) {
  EXPECT_EQ(read<Sale>("note,order_id", "27\" monitor,1").note, "27\" monitor");
  EXPECT_EQ(read<Sale>("order_id,note", "1,a \"b\" c\"").note, "a \"b\" c\"");
}

TEST(Csv, RefusesRowsThatDoNotFitTheHeader) {
  const auto refusal = [](const char* row) {
    return error_of([&] { read<Sale>("order_id,note", row); });
  };
  EXPECT_THAT(refusal("1"), HasSubstr("has 1 field, but its header names 2"));
  EXPECT_THAT(refusal("1,a,b"), HasSubstr("has 3 fields"));
  EXPECT_THAT(refusal("1,\"a"), HasSubstr("quote"));
  EXPECT_THAT(refusal("1,\"a\"b"), HasSubstr("quote"));
  EXPECT_THAT(refusal(",a"), HasSubstr("found an empty field"));
  EXPECT_THAT(refusal("40000,a"), HasSubstr("\"order_id\": expected an integer from -32768"));
  EXPECT_THAT(refusal("1,caf\xE9"), HasSubstr("not UTF-8"));
}

TEST(Csv, ReadsNumbersThatHaveOneMeaning) {
  EXPECT_EQ(cell<double>("1.234"), 1.234);
  EXPECT_EQ(cell<double>("-12,5", ";"), -12.5);
  EXPECT_EQ(cell<double>("0,125", ";"), 0.125);
  EXPECT_EQ(cell<double>("1.234,5", ";"), 1234.5);
  EXPECT_EQ(cell<double>("+1,234.5"), 1234.5);
  EXPECT_EQ(cell<double>("1.5E+3"), 1500);
  EXPECT_EQ(cell<int>("1,234,567"), 1234567);
  EXPECT_EQ(cell<int>("12.0"), 12);
  EXPECT_EQ(cell<double>("\u22121\u00A0234,75", ";"), -1234.75);
  EXPECT_THAT(error_of([] { cell<double>("NaN"); }), HasSubstr("expected a number"));
  for (const auto* text : {"1,2,3", "1.5", "1e3", "--1", "+-1", "$5", "12,34.0", "1 2"}) {
    EXPECT_THAT(error_of([&] { cell<int>(text); }), HasSubstr("expected an integer")) << text;
  }
}

TEST(Csv, WhatIsAmbiguousNeedsAnOption) {
  EXPECT_THAT(error_of([] { cell<double>("1,234"); }), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of([] { cell<double>("1.234", ";"); }), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of([] { cell<int>("1.000"); }), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of([] { cell<Time>("1970-01-01 02:00"); }), HasSubstr("set utc_offset"));
  EXPECT_THAT(error_of([] { cell<Time>("noon"); }), testing::Not(HasSubstr("utc_offset")));
  EXPECT_THAT(error_of([] { cell<Time>("20260131"); }), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of([] { cell<Time>("20260131120000"); }), HasSubstr("ambiguous"));
  EXPECT_EQ(cell<Time>("20260231"), Time(20'260'231ms));
  EXPECT_EQ(cell<double>("1.234", ";", {.decimal_mark = ','}), 1234);
  EXPECT_EQ(cell<double>("1.234", ";", {.decimal_mark = '.'}), 1.234);
  EXPECT_EQ(cell<Time>("1970-01-01 02:00", ",", {.utc_offset = 90min}), Time(30min));
}

TEST(Csv, NeedsAFileSource) {
  EXPECT_THAT(error_of([] { csv<Sale>().decode({.value = "1,a"}); }), HasSubstr("file:PATH"));
}

}  // namespace
}  // namespace tine
