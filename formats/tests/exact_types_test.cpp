// Decimals, dates, bytes, microseconds and variants, in JSON, CSV and queries.
#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/json.hpp"

namespace exact {

struct Invoice {
  tine::Decimal total;
  tine::Date due;
  tine::Timestamp at;
  tine::Bytes seal;
  std::chrono::microseconds took;
  std::string currency = "EUR";
};
BOOST_DESCRIBE_STRUCT(Invoice, (), (total, due, at, seal, took, currency))

}  // namespace exact

template <>
inline constexpr tine::Field tine::field<&exact::Invoice::currency>{.has_default = true,
                                                                    .aliases = {"money"}};

namespace exact {
namespace {

using namespace tine;
using namespace tine::detail;
using test::error_of;
using testing::HasSubstr;

const std::string kInvoice =
    R"({"total":"1234.50","due":"2024-02-29","at":"2024-01-31T12:00:00.123456Z","seal":"AP8=","took":7,"currency":"EUR"})";

template <class T>
std::string text_of(const T& value) {
  std::string text;
  write_json(value, text);
  return text;
}

template <class T>
std::string again(std::string_view text) {
  return text_of(tine::json<T>().decode({.value = text}));
}

TEST(ExactTypes, AreReadFromJsonInEachSpelling) {
  EXPECT_EQ(again<Invoice>(kInvoice), kInvoice);
  EXPECT_EQ(
      again<Invoice>(
          R"({"x":[1.5,{"y":"-3"}],"total":1234.50,"due":"2024-02-29","at":1706702400123456,"seal":"AP8=","took":7})"),
      kInvoice);
  EXPECT_THAT(
      again<Invoice>(
          R"({"money":"USD","total":1,"due":"2024-02-29","at":"2024-01-31T13:00:00.1234569+01:00","seal":"","took":7})"),
      testing::AllOf(HasSubstr("USD"), HasSubstr("12:00:00.123456Z")));
  EXPECT_THAT(error_of([] { again<Timestamp>("1706702400123"); }),
              HasSubstr("looks like milliseconds"));
  EXPECT_THAT(error_of([] { again<Date>(R"("2023-02-29")"); }), HasSubstr("is not a date"));
  EXPECT_THAT(error_of([] { again<Date>("19753"); }), HasSubstr("expected a date"));
  const Date far(std::chrono::days(4'000'000));
  EXPECT_EQ(tine::json<Date>().decode({.value = text_of(far)}), far);
}

TEST(ExactTypes, NoDecimalPassesThroughADouble) {
  EXPECT_EQ(again<std::vector<Decimal>>(
                "[0.1, 0.10000000000000000001,\n1e-2,-7, 18446744073709551615,"
                "123456789012345678901234567890.12345678,99999999999999999999999, 2.50]"),
            R"(["0.1","0.10000000000000000001","0.01","-7","18446744073709551615",)"
            R"("123456789012345678901234567890.12345678","99999999999999999999999","2.50"])");
  EXPECT_THAT(error_of([] { again<Decimal>("1e40"); }), HasSubstr("overflows"));
}

TEST(ExactTypes, AreReadFromCsv) {
  const RawHeader headers[] = {{kCsvSeparator, ";"}, {kCsvHeader, "Total;due;at;seal;took"}};
  const std::string row = "1.234,50;20240229;2024-01-31 12:00:00.123456Z;AP8=;7";
  EXPECT_EQ(text_of(csv<Invoice>().decode({.value = row, .headers = headers})), kInvoice);
}

TEST(ExactTypes, AreShownAndFoundByTheirSchema) {
  const auto invoice = tine::json<Invoice>().decode({.value = kInvoice});
  std::string shown;
  value_to_json(schema_of<Invoice>(), encoded(invoice), shown);
  EXPECT_EQ(shown, kInvoice);
  EXPECT_EQ(key_from_text(schema_of<Invoice>(), kInvoice), encoded_key(invoice));
  EXPECT_EQ(key_from_text(schema_of<Decimal>(), "1234.5"), encoded_key(invoice.total));
  EXPECT_EQ(key_from_text(schema_of<Date>(), "2024-02-29"), encoded_key(invoice.due));
  EXPECT_EQ(key_from_text(schema_of<Bytes>(), "AP8="), encoded_key(invoice.seal));
  EXPECT_EQ(key_from_text(schema_of<Timestamp>(), "2024-01-31T12:00:00.123456Z"),
            encoded_key(invoice.at));

  struct Ranks {
    static std::string of(const char* number) {
      const Schema windows{.kind = ValueKind::list,
                           .children = {schema_of<std::tuple<Time, Time, Decimal>>()}};
      std::string rank;
      append_windows_rank(windows, std::string(R"([{"value":")") + number + "\"}]", "", rank);
      return rank;
    }
  };
  EXPECT_LT(Ranks::of("9.99"), Ranks::of("10.0"));
}

TEST(ExactTypes, AVariantIsWhatItHolds) {
  using Many =
      std::vector<std::variant<std::monostate, std::int32_t, std::string, std::vector<bool>>>;
  const std::string text = R"([null,5,"five",[true]])";
  const Many many = tine::json<Many>().decode({.value = text});
  EXPECT_EQ(many.at(2).index(), 2U);
  EXPECT_EQ(decoded<Many>(encoded(many)), many);
  std::string shown;
  value_to_json(schema_of<Many>(), encoded(many), shown);
  EXPECT_EQ(shown, text);
}

}  // namespace
}  // namespace exact
