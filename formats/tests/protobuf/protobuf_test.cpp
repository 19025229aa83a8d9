#include "tine/formats/protobuf.hpp"

#include <gmock/gmock.h>

#include "orders.pb.h"
#include "scratch.hpp"
#include "tine/format.hpp"

namespace tine {
namespace {

using namespace std::string_literals;
using test::error_of;
using testing::HasSubstr;

static_assert(SourceFormat<decltype(protobuf<shop::Order>())>);
static_assert(SinkFormat<decltype(protobuf<shop::Order>()), shop::Order>);

// id = 150, buyer = "ann", by the wire format's rules.
const std::string kOrder = "\x08\x96\x01\x12\x03"s + "ann";

shop::Order decode(const std::string& bytes, const std::optional<Confluent>& frame = {}) {
  return protobuf<shop::Order>(frame).decode({.value = bytes});
}

std::string encode(const shop::Order& order, const std::optional<Confluent>& frame = {}) {
  std::string out = ">";
  protobuf<shop::Order>(frame).encode(order, out);
  return out.substr(1);
}

TEST(Protobuf, ReadsAndWritesPlainMessages) {
  const shop::Order order = decode(kOrder);
  EXPECT_EQ(order.id(), 150);
  EXPECT_EQ(order.buyer(), "ann");
  EXPECT_EQ(encode(order), kOrder);
}

TEST(Protobuf, ReadsAndWritesConfluentFrames) {
  const std::string first = "\0\0\0\x01\x02\0"s + kOrder;
  EXPECT_EQ(decode(first, Confluent{}).id(), 150);
  EXPECT_EQ(decode("\0\0\0\x01\x02\x02\0"s + kOrder, Confluent{}).id(), 150);
  EXPECT_EQ(encode(decode(kOrder), Confluent{.schema_id = 258}), first);

  const Confluent nested{.schema_id = 7, .message_index = {1, 70}};
  const std::string framed = "\0\0\0\0\x07\x04\x02\x8C\x01"s + kOrder;
  EXPECT_EQ(decode(framed, nested).buyer(), "ann");
  EXPECT_EQ(encode(decode(kOrder), nested), framed);
}

TEST(Protobuf, RefusesWhatItWouldMisread) {
  const std::string framed = "\0\0\0\0\x07\x02\x02"s + kOrder;
  EXPECT_THAT(error_of([&] { decode(framed); }), HasSubstr("looks framed"));
  EXPECT_THAT(error_of([&] { decode(kOrder, Confluent{}); }), HasSubstr("lacks Confluent's"));
  EXPECT_THAT(error_of([&] { decode(framed, Confluent{}); }), HasSubstr("message {1}"));
  EXPECT_THAT(error_of([&] { decode(framed, Confluent{.schema_id = 8}); }), HasSubstr("id 7"));
  EXPECT_THAT(error_of([&] { decode(framed.substr(0, 6), Confluent{}); }), HasSubstr("damaged"));
  EXPECT_THAT(error_of([] { decode(kOrder.substr(0, 6)); }), HasSubstr("Protobuf shop.Order"));
  EXPECT_THAT(error_of([] { decode(""); }), HasSubstr("lacks required fields"));
  EXPECT_THAT(error_of([] { encode({}); }), HasSubstr("lacks required fields"));
  EXPECT_THAT(error_of([] { encode(decode(kOrder), Confluent{}); }), HasSubstr("schema_id"));
}

}  // namespace
}  // namespace tine
