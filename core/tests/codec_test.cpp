#include <gmock/gmock.h>

#include "scratch.hpp"
#include "stored_samples.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/shard.hpp"

namespace tine::detail {
namespace {

using namespace samples;
using namespace std::string_literals;
using test::error_of;
using testing::HasSubstr;

TEST(KeyCodec, ByteOrderIsValueOrder) {
  for_each_key_type([]<class T>(const T&) {
    Sampler sampler;
    for (int i = 0; i < kSamples; ++i) {
      const auto a = sampler.make<T>();
      const auto b = sampler.make<T>();
      ASSERT_EQ(encoded_key(a) < encoded_key(b), a < b) << to_string(schema_of<T>()) << " #" << i;
      ASSERT_EQ(encoded_key(a) == encoded_key(b), a == b) << to_string(schema_of<T>()) << " #" << i;
    }
  });
}

TEST(Codecs, RoundTrip) {
  for_each_key_type([]<class T>(const T&) {
    Sampler sampler;
    for (int i = 0; i < kSamples; ++i) {
      const auto value = sampler.make<T>();
      ASSERT_TRUE(decoded_key<T>(encoded_key(value)) == value) << to_string(schema_of<T>());
      ASSERT_TRUE(decoded<T>(encoded(value) + "more") == value) << to_string(schema_of<T>());
    }
  });
}

TEST(ValueCodec, MapsAndSetsRoundTrip) {
  using Nested = std::map<std::string, std::set<std::int16_t>>;
  Sampler sampler;
  for (int i = 0; i < kSamples; ++i) {
    const auto value = sampler.make<Nested>();
    ASSERT_TRUE(decoded<Nested>(encoded(value)) == value);
  }
}

TEST(Codecs, StoredBytesNeverChange) {
  const std::tuple<std::string, int, std::string> value{"a\0"s, -2, "z"};
  EXPECT_EQ(encoded(value), "\2a\0\3\1z"s);
  EXPECT_EQ(encoded_key(value), "a\0\xff\0\1\x7f\xff\xff\xff\xff\xff\xff\xfez"s);
  // XXH3's published hash of no bytes.
  EXPECT_EQ(stable_hash(""), 0x2d06800538d394c2U);
}

TEST(KeyCodec, AllNansAreOneKey) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(encoded_key(nan), encoded_key(-nan));
}

TEST(ValueCodec, RefusesDamage) {
  const std::string whole = encoded(Order{"ann", 3, Side::sell, Time(Duration(1000)), "note"});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(error_of([&] { decoded<Order>(whole.substr(0, size)); }), HasSubstr("damaged"));
  }
  EXPECT_THAT(error_of([] { decoded<std::int8_t>(encoded(128)); }), HasSubstr("does not fit"));
  EXPECT_THAT(error_of([] { decoded<int>(std::string(11, '\xff')); }), HasSubstr("too long"));
}

TEST(Shards, APrefixIsTheBytesOfTheLeadingFields) {
  using Key = std::tuple<Order, std::vector<bool>, double, std::string>;
  const Schema schema = schema_of<Key>();
  Sampler sampler;
  for (int i = 0; i < kSamples; ++i) {
    const auto key = sampler.make<Key>();
    const auto& [order, flags, price, name] = key;
    const std::string bytes = encoded_key(key);
    ASSERT_EQ(key_prefix(schema, 1, bytes), encoded_key(order, false));
    ASSERT_EQ(key_prefix(schema, 3, bytes), encoded_key(std::tuple(order, flags, price), false));
    ASSERT_EQ(key_prefix(schema, 4, bytes), bytes);
    ASSERT_EQ(key_prefix(schema, 0, bytes), bytes);
  }
}

TEST(Shards, KeysSpreadEvenlyOverShardsAndThreads) {
  std::map<Shard, int> by_shard;
  std::map<std::size_t, int> by_thread;
  for (int key = 0; key < 70'000; ++key) {
    const Shard shard = shard_of_hash(stable_hash(encoded_key(key)), 7);
    ++by_shard[shard];
    ++by_thread[owner_of(shard, 7, 3)];
  }
  ASSERT_EQ(by_shard.size(), 7U);
  for (const auto& [shard, keys] : by_shard) EXPECT_NEAR(keys, 10'000, 500) << shard;
  EXPECT_THAT(by_thread, testing::ElementsAre(testing::Key(0), testing::Key(1), testing::Key(2)));
}

}  // namespace
}  // namespace tine::detail
