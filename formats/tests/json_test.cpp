#include "tine/formats/json.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <boost/json/parse.hpp>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "scratch.hpp"
#include "tine/error.hpp"
#include "tine/format.hpp"

namespace {
struct Opaque {
  std::string bytes;
};
}  // namespace

template <>
struct tine::Codec<Opaque> {
  [[maybe_unused]] static constexpr std::string_view name = "opaque";
  static void encode(const Opaque& value, std::string& out) { out += value.bytes; }
  static Opaque decode(std::string_view bytes) { return {std::string(bytes)}; }
};

namespace tine {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::HasSubstr;

enum class Direction { buy, sell };
BOOST_DESCRIBE_ENUM(Direction, buy, sell)

struct Item {
  std::string sku;
  std::uint8_t count;
};
BOOST_DESCRIBE_STRUCT(Item, (), (sku, count))

struct Purchase {
  std::int64_t id;
  Direction side;
  Time at;
  std::vector<Item> items;
  std::optional<double> tip;
};
BOOST_DESCRIBE_STRUCT(Purchase, (), (id, side, at, items, tip))

template <class T>
struct Boxed {
  T inner;
  BOOST_DESCRIBE_CLASS(Boxed, (), (inner), (), ())
};

static_assert(SourceFormat<decltype(json<Purchase>())>);
static_assert(SinkFormat<decltype(json()), Purchase>);

template <class T>
T read(std::string_view text) {
  return json<T>().decode({.value = text});
}

template <class T>
std::string write(const T& value) {
  std::string out;
  json().encode(value, out);
  return out;
}

template <class T>
std::string refusal(std::string_view text) {
  return error_of([&] { read<T>(text); });
}

template <class T>
void expect_both_ways(const T& value, std::string_view text) {
  EXPECT_EQ(write(value), text);
  EXPECT_EQ(write(read<T>(text)), text);
}

TEST(Json, IsNotCompletedByTheBytesAfterIt) {
  const std::string_view whole = R"({"sku":"a","more":[[1],{"b":{}},true],"count":12,"c":{}})";
  auto format = json<Item>();
  EXPECT_EQ(format.decode({.value = whole}).count, 12);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(format.decode({.value = whole.substr(0, size)}), Error) << size;
  }
  EXPECT_EQ(json<int>().decode({.value = std::string_view("1234").substr(0, 2)}), 12);
}

TEST(Json, EveryFamilyHasOneForm) {
  expect_both_ways(Purchase{7, Direction::sell, Time(5ms), {{"a", 2}}, {}},
                   R"({"id":7,"side":"sell","at":5,"items":[{"sku":"a","count":2}],"tip":null})");
  expect_both_ways(std::tuple(true, 249.75, 0.1F, 3s, std::monostate()),
                   "[true,249.75,0.1,3,null]");
  expect_both_ways(std::pair(INT64_MIN, UINT64_MAX), "[-9223372036854775808,18446744073709551615]");
  expect_both_ways(std::map<std::string, std::set<int>>{{"a\"", {1, 2}}, {"b", {}}},
                   R"({"a\"":[1,2],"b":[]})");
  expect_both_ways(std::map<int, bool>{{-1, false}}, R"({"-1":false})");
  expect_both_ways(std::map<Direction, int>{{Direction::buy, 1}}, R"([["buy",1]])");
  expect_both_ways(std::vector<bool>{true, false}, "[true,false]");
  expect_both_ways(Boxed<Opaque>{{"\xFF\x01"}}, R"({"inner":"/wE="})");
  expect_both_ways(std::vector<double>{NAN, -INFINITY}, R"(["NaN","-Infinity"])");
  expect_both_ways(std::numeric_limits<float>::max(), "3.4028235e+38");
  EXPECT_EQ(write(std::string_view("é\n")), R"("é\n")");
}

TEST(Json, IgnoresUnknownFieldsAndAllowsMissingOptionalOnes) {
  const auto order = read<Purchase>(
      R"({"items":[],"x":{"id":1},"at":"1970-01-01T01:00:01+01:00","side":"buy","id":9007199254740993})");
  EXPECT_EQ(order.id, 9007199254740993);
  EXPECT_EQ(order.at, Time(1s));
  EXPECT_EQ(order.tip, std::nullopt);
}

TEST(Json, ErrorsNameThePathAndWhatWasExpected) {
  EXPECT_EQ(refusal<Purchase>(R"({"items":[{"sku":"a","count":1},{"sku":"b","count":256}]})"),
            R"(JSON field "items[1].count": expected an integer from 0 to 255, found 256)");
  EXPECT_THAT(refusal<Item>(R"({"sku":"a"})"), HasSubstr(R"("count": it is missing)"));
  EXPECT_THAT(refusal<Item>(R"({"sku":null})"), HasSubstr("expected a string, found null"));
  EXPECT_THAT(refusal<Item>(R"({"sku":"a","sku":"b"})"), HasSubstr("appears twice"));
  EXPECT_THAT(refusal<Item>("[]"), HasSubstr("expected an object"));
  EXPECT_THAT(refusal<Direction>(R"("hold")"), HasSubstr("one of buy, sell"));
  EXPECT_THAT(refusal<Purchase>(R"({"at":"2024-01-31T12:00:00"})"), HasSubstr("no time zone"));
  EXPECT_THAT((refusal<std::pair<int, int>>("[1]")), HasSubstr("an array of 2"));
  EXPECT_THAT((refusal<std::map<int, int>>(R"({"x":1})")), HasSubstr("integer as the key"));
  EXPECT_THAT(refusal<Opaque>(R"("a b")"), HasSubstr("base64"));
  EXPECT_THAT(refusal<float>("1e39"), HasSubstr("fits in a float"));
}

TEST(Json, IntegersAreExactOrRefused) {
  EXPECT_EQ(read<int>("5.0"), 5);
  for (const auto* text : {"5.5", "9223372036854775808", "9007199254740993.0", "true", "\"5.5\"",
                           "\"5 cents\"", "\"\"", "NaN", "123456789012345678901234567890"}) {
    EXPECT_THAT(refusal<std::int64_t>(text), HasSubstr("expected an integer")) << text;
  }
  EXPECT_THAT(refusal<std::uint64_t>("-1"), HasSubstr("expected an integer"));
}

TEST(Json, DamageAnywhereIsRefused) {
  for (const std::string tail : {R"(,"x":tru})", R"(,"x":[1,]})", R"(,"x":NaN])",
                                 R"(,"x":NaN "y":1})", R"(,"x":"\ud83d})", "}}", "} x", ""}) {
    EXPECT_THAT(refusal<Item>(R"({"sku":"a","count":1)" + tail), HasSubstr("malformed")) << tail;
  }
  EXPECT_THAT(refusal<Item>(""), HasSubstr("malformed"));
  EXPECT_THAT(refusal<std::string>("\"caf\xE9\""), HasSubstr("not UTF-8 at byte 4"));
}

TEST(Json, ReadsNumbersInQuotes) {
  EXPECT_EQ(read<std::int64_t>(R"("-9007199254740993")"), -9007199254740993);
  EXPECT_EQ(read<std::uint64_t>(R"("18446744073709551615")"), UINT64_MAX);
  EXPECT_EQ(read<double>(R"("12.50")"), 12.5);
  EXPECT_EQ(read<Time>(R"("1700000000123")"), Time(1700000000123ms));
  EXPECT_THAT(refusal<Item>(R"({"sku":"a","count":"256"})"), HasSubstr("from 0 to 255"));
}

TEST(Json, AValueThatIsNotReadCannotFailARecord) {
  for (const std::string odd : {"123456789012345678901234567890", "-1e999", R"("\ud83d")",
                                R"("\udc00 \q")", "NaN", "-Infinity", "\"caf\xE9\""}) {
    for (const std::string& field : {R"("x":)" + odd, R"("x":[1,{"y":)" + odd + "}," + odd + "]"}) {
      const auto item = read<Item>(R"({"sku":"NaN é",)" + field + R"(,"count":7})");
      EXPECT_EQ(item.sku + std::to_string(item.count), "NaN é7") << field;
    }
    EXPECT_THAT(refusal<Item>(R"({"count":1,"sku":)" + odd + "}"), HasSubstr(R"("sku")")) << odd;
  }
  EXPECT_TRUE(std::isnan(read<Boxed<double>>(R"({"inner":NaN})").inner));
}

TEST(Json, NamesMatchLooselyWhereNoneMatchesExactly) {
  EXPECT_EQ(read<Item>(R"({"SKU":"a","Co-unt":1})").sku, "a");
  EXPECT_EQ(read<Item>(R"({"SKU":"loose","sku":"exact","Sku":5,"count":1})").sku, "exact");
  EXPECT_THAT(refusal<Item>(R"({"SKU":"a","Sku":"b","count":1})"), HasSubstr("Sku"));
}

TEST(Json, AnObjectWithNoneOfTheMembersIsRefused) {
  using Loose = Boxed<std::optional<int>>;
  EXPECT_EQ(read<Loose>(R"({"inner":null})").inner, std::nullopt);
  for (const auto* text : {R"({"payload":{"inner":1}})", "{}"}) {
    EXPECT_THAT(refusal<Loose>(text), HasSubstr("none of")) << text;
  }
}

TEST(Json, ARegistrysPrefixIsSkipped) {
  const std::string prefix("\0\0\0\x01\x7B", 5);
  EXPECT_EQ(read<Item>(prefix + R"({"sku":"a","count":3})").count, 3);
  EXPECT_THAT(refusal<Item>(prefix + "\x02\x61\x06"), testing::Ne("no error"));
}

TEST(Json, NestingHasALimit) {
  const auto nested = [](std::size_t depth) {
    return R"({"inner":1,"x":)" + std::string(depth - 1, '[') + "0" + std::string(depth - 1, ']') +
           "}";
  };
  EXPECT_EQ(read<Boxed<int>>(nested(128)).inner, 1);
  EXPECT_THAT(refusal<Boxed<int>>(nested(129)), HasSubstr("more than 128 levels"));
  EXPECT_THAT(refusal<Boxed<int>>(nested(100000)), HasSubstr("more than 128 levels"));
}

TEST(Json, BytesThatAreNotTextAreRefusedBySinksAndShownByDumps) {
  const std::map<std::string, std::string> map{{"\xFF", "ok"}};
  EXPECT_THAT(error_of([&] { write(map); }), HasSubstr("not UTF-8"));
  std::string out;
  detail::dump_json(map, out);
  EXPECT_EQ(out, R"([[{"base64":"/w=="},"ok"]])");
}

TEST(Json, RandomStringsAndDoublesSurvive) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text(random() % 20, ' ');
    for (char& c : text) c = static_cast<char>(random() % 128);
    EXPECT_EQ(std::string_view(boost::json::parse(write(text)).as_string()), text);
    EXPECT_EQ(read<std::string>(write(text)), text);
    EXPECT_EQ(read<Opaque>(write(Opaque{text})).bytes, text);
    const auto number = std::bit_cast<double>(random());
    if (!std::isfinite(number)) continue;
    EXPECT_EQ(std::strtod(write(number).c_str(), nullptr), number);
    EXPECT_EQ(read<double>(write(number)), number);
  }
}

struct Reply {
  std::int64_t txid = 0;
  std::vector<std::string> added_later;
};
BOOST_DESCRIBE_STRUCT(Reply, (), (txid, added_later))

TEST(Json, OnlyTheReplyOfAnotherReleaseMayLackMembers) {
  EXPECT_EQ(detail::from_reply_json<Reply>(R"({"txid":7})").txid, 7);
  EXPECT_THROW(detail::from_own_json<Reply>(R"({"txid":7})"), Error);
}

}  // namespace
}  // namespace tine
