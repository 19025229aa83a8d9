// A program that follows the first release's user docs, and the headers that they point to. If it
// no longer compiles or passes, a change has broken the API.
#include <google/protobuf/wrappers.pb.h>

#include "sales.hpp"

namespace frozen {

struct Shout {
  Text text;
};

struct ShoutFormat {
  using Value = Shout;
  void configure(tine::SourceOptions& options) const { options.headers = true; }
  Shout decode(const tine::RawRecord& record) const { return {Text(*record.value) + "!"}; }
  void encode(const Shout& shout, Text& out) const { out += shout.text; }
};
static_assert(tine::SourceFormat<ShoutFormat> && tine::SinkFormat<ShoutFormat, Shout>);

}  // namespace frozen

template <>
struct tine::Codec<frozen::Shout> {
  static constexpr std::string_view name = "shout-v1";
  static void encode(const frozen::Shout& value, std::string& out) { out += value.text; }
  static frozen::Shout decode(std::string_view bytes) { return {std::string(bytes)}; }
};

namespace frozen {

TEST(Frozen, Formats) {
  using Message = google::protobuf::StringValue;
  tine::TestDriver job([](tine::Topology& topology) {
    topology.source("text").flat_map(tine::split_words).sink("words", tine::text());
    topology.source("bytes", tine::bytes()).sink("bytes", tine::bytes());
    topology.source("shouts", ShoutFormat()).shuffle().sink("shouts", ShoutFormat());
    topology
        .source("csv", tine::csv<Sale>(tine::CsvOptions{.decimal_mark = '.', .utc_offset = 0min}))
        .sink("csv", tine::json<Sale>(), &Sale::shop);
    topology.source("plain", tine::protobuf<Message>())
        .sink("framed",
              tine::protobuf<Message>(tine::Confluent{.schema_id = 7, .message_index = {0}}));
  });
  job.push("text", "a b");
  job.push("bytes", "\xff");
  job.push("shouts", "hey");
  job.push("csv", "shop,amount,at");
  job.push("csv", "a,5,1970-01-01 00:00:02");
  job.push("plain", "\n\2hi");
  job.commit();
  EXPECT_THAT(job.sink("words"), ElementsAre("a", "b"));
  EXPECT_THAT(job.sink("bytes"), ElementsAre("\xff"));
  EXPECT_THAT(job.sink("shouts"), ElementsAre("hey!"));
  EXPECT_THAT(job.sink("csv"), ElementsAre(R"({"shop":"a","amount":5,"at":2000})"));
  EXPECT_EQ(job.sink_records("csv").at(0).key, "a");
  EXPECT_THAT(job.sink("framed"), ElementsAre(Text("\0\0\0\0\7\0\n\2hi", 10)));
}

TEST(Frozen, WholeRecords) {
  tine::TestDriver job([](tine::Topology& topology) {
    const tine::Stream<tine::Record<Int>> in =
        topology.source("in", tine::records(tine::json<Int>()));
    in.sink("out", tine::json());
    in.map([](const auto& record) {
        return std::tuple(record.topic.empty(), record.partition, record.offset);
      }).sink("places", tine::json());
    in.to_table("latest");
    topology.global_table("rates", tine::json<Int>());
    topology.global_table("shops", tine::json<Sale>(), &Sale::shop);
  });
  const tine::Record<Int> record{.key = "k",
                                 .value = 1,
                                 .headers = {tine::Header{.name = "h", .value = "v"}},
                                 .timestamp = second(5)};
  job.push("rates", record);
  job.push("shops", Sale{"a", 3});
  job.push("in", record);
  job.push("in", tine::Record<Int>{.key = "k"});
  job.commit();
  const std::vector<tine::Record<Text>> out = job.sink_records("out");
  ASSERT_EQ(out.size(), 2U);
  EXPECT_EQ(out[0].headers, record.headers);
  EXPECT_EQ(out[0].timestamp, second(5));
  EXPECT_EQ(out[1].value, std::nullopt);
  EXPECT_EQ(job.sink("places").at(1), "[false,0,1]");
  EXPECT_THAT((job.table<Text, Int>("latest")), IsEmpty());
  EXPECT_THAT((job.table<Text, Int>("rates")), ElementsAre(Pair("k", 1)));
  EXPECT_EQ((job.table<Text, Sale>("shops").at("a").amount), 3);
}

}  // namespace frozen
