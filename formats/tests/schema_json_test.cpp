#include "tine/detail/schema_json.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "stored_samples.hpp"
#include "tine/detail/json_write.hpp"

namespace tine::detail {
namespace {

using namespace samples;
using test::error_of;
using testing::HasSubstr;

template <class T>
std::string typed_json(const T& value) {
  std::string json;
  dump_json(value, json);
  return json;
}

template <class T>
void expect_values_print_as_their_type() {
  Sampler sampler;
  const Schema schema = schema_of<T>();
  for (int i = 0; i < kSamples; ++i) {
    const auto value = sampler.make<T>();
    std::string json;
    value_to_json(schema, encoded(value) + "hidden", json);
    ASSERT_EQ(json, typed_json(value));
  }
}

TEST(SchemaJson, ValuesPrintAsTheirTypeDoes) {
  for_each_key_type([]<class T>(const T&) { expect_values_print_as_their_type<T>(); });
  expect_values_print_as_their_type<
      std::tuple<std::map<std::string, int>, std::map<int, bool>, std::map<Side, double>>>();
}

TEST(SchemaJson, APrintedKeyReadsBackAsTheSameKey) {
  for_each_key_type([]<class T>(const T&) {
    Sampler sampler;
    const Schema schema = schema_of<T>();
    for (int i = 0; i < kSamples; ++i) {
      const std::string key = encoded_key(sampler.make<T>());
      std::string json;
      key_to_json(schema, key, json);
      ASSERT_EQ(json, typed_json(decoded_key<T>(key)));
      ASSERT_EQ(key_from_text(schema, Text<T> ? key : json), key) << json;
    }
  });
}

TEST(SchemaJson, BytesThatAreNotTextStillPrint) {
  std::string json;
  key_to_json(schema_of<std::string>(), "\xff", json);
  EXPECT_EQ(json, R"({"base64":"/w=="})");
}

TEST(KeyText, TakesTheFormsThatPeopleType) {
  EXPECT_EQ(key_from_text(schema_of<std::string>(), "[1]"), "[1]");
  EXPECT_EQ(key_from_text(schema_of<Side>(), "sell"), encoded_key(Side::sell));
  EXPECT_EQ(key_from_text(schema_of<Blob>(), "1234"), "\xd7\x6d\xf8");
  EXPECT_EQ(key_from_text(schema_of<Time>(), "1970-01-01T00:00:02Z"), encoded_key(2000));
  const std::string key = encoded_key(Order{"ann", std::nullopt, Side::buy, Time(), "x"});
  EXPECT_EQ(key_from_text(schema_of<Order>(), R"(["ann", null, "buy", 0, "x"])"), key);
  EXPECT_EQ(key_from_text(schema_of<Order>(),
                          R"({"note":"x","at":0,"side":4,"lot":null,"trader":"ann"})"),
            key);
}

TEST(KeyText, NamesWhatDoesNotFit) {
  const auto error = [](const Schema& schema, const std::string& text) {
    return error_of([&] { key_from_text(schema, text); });
  };
  EXPECT_THAT(error(schema_of<int>(), "seven"), HasSubstr("of type int: expected a whole number"));
  EXPECT_THAT(error(schema_of<int>(), "1.5"), HasSubstr("whole number"));
  EXPECT_THAT(error(schema_of<int>(), "9223372036854775808"), HasSubstr("64 bits"));
  EXPECT_THAT(error(schema_of<unsigned>(), "-1"), HasSubstr("from 0 up"));
  EXPECT_THAT(error(schema_of<Side>(), "hold"), HasSubstr("one of sell, buy"));
  EXPECT_THAT(error(schema_of<Blob>(), "a!b"), HasSubstr("base64"));
  EXPECT_THAT(error(schema_of<Order>(), R"(["ann"])"), HasSubstr("5 fields"));
  EXPECT_THAT(error(schema_of<Order>(), std::string(100'000, '[')), HasSubstr("not JSON"));
}

TEST(KeyText, APrefixIsTheLeadingFields) {
  const Schema schema = schema_of<Order>();
  const std::string ann = encoded_key(Order{"ann", 3});
  for (const char* prefix : {"ann", R"("ann")", R"(["ann"])", R"({"lot":3,"trader":"ann"})"}) {
    EXPECT_TRUE(ann.starts_with(prefix_from_text(schema, prefix))) << prefix;
    EXPECT_FALSE(encoded_key(Order{"anna", 3}).starts_with(prefix_from_text(schema, prefix)));
  }
  EXPECT_FALSE(ann.starts_with(prefix_from_text(schema, R"(["ann",4])")));
  EXPECT_THAT(error_of([&] { prefix_from_text(schema, R"({"lot":3})"); }),
              HasSubstr("from the first on"));
  EXPECT_THAT(error_of([] { prefix_from_text(schema_of<int>(), "1"); }), HasSubstr("a range"));
}

template <class T>
std::string rank(const T& value, std::string_view field) {
  const Schema schema = schema_of<T>();
  std::string bytes;
  ValueOrder(schema, field).append_rank(encoded(value), bytes);
  return bytes;
}

TEST(ValueOrder, RanksCompareAsValuesDo) {
  using Value = std::tuple<std::map<int, Blob>, std::optional<Order>, double>;
  const auto lot = [](const Value& value) {
    const auto& order = std::get<1>(value);
    return std::pair(order.has_value(), order ? order->lot : std::nullopt);
  };
  Sampler sampler;
  for (int i = 0; i < kSamples; ++i) {
    const auto a = sampler.make<Value>();
    const auto b = sampler.make<Value>();
    ASSERT_EQ(rank(a, "1") < rank(b, "1"), std::get<1>(a) < std::get<1>(b));
    ASSERT_EQ(rank(a, "2") < rank(b, "2"), std::get<2>(a) < std::get<2>(b));
    ASSERT_EQ(rank(a, "1.lot") < rank(b, "1.lot"), lot(a) < lot(b));
  }
  EXPECT_LT(rank(std::numeric_limits<double>::quiet_NaN(), ""), rank(-1e308, ""));
  EXPECT_THAT(error_of([] { rank(Order(), "price"); }), HasSubstr("no field \"price\""));
  EXPECT_THAT(error_of([] { rank(Blob(), ""); }), HasSubstr("no order"));
}

TEST(ValueOrder, RanksWindowsByTheirLargestValue) {
  std::string before;
  for (const char* number : {"null", "-3", "2.5", "10", "9007199254740992", "9007199254740993"}) {
    std::string now;
    append_windows_rank(
        schema_of<std::vector<std::tuple<Time, Time, double>>>(),
        std::string(R"([{"value":null},{"value":{"a":[0,)") + number + R"(]}},{"value":null}])",
        "a.1", now);
    EXPECT_LT(before, now) << number;
    before = now;
  }
  EXPECT_THAT(error_of([&] {
                append_windows_rank(schema_of<std::vector<std::tuple<Time, Time, double>>>(),
                                    R"([{"value":5}])", "a", before);
              }),
              HasSubstr("no field"));
}

}  // namespace
}  // namespace tine::detail
