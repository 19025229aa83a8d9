// Typed Avro. integration-tests/data checks the codec against fastavro.
#include "support.hpp"

namespace garden {

BOOST_DEFINE_ENUM_CLASS(Colour, other, red, green)

struct Branch {
  std::string label;
  std::vector<Branch> twigs;
  bool operator==(const Branch&) const = default;
};
BOOST_DESCRIBE_STRUCT(Branch, (), (label, twigs))

struct Plant {
  std::int32_t id;
  tine::Decimal price;
  std::optional<tine::Date> sown;
  tine::Timestamp seen;
  std::chrono::seconds watering;
  std::variant<std::monostate, double, std::string> size;
  std::map<std::int64_t, tine::Bytes> tags;
  Colour colour;
  Branch stem;
  bool operator==(const Plant&) const = default;
};
BOOST_DESCRIBE_STRUCT(Plant, (), (id, price, sown, seen, watering, size, tags, colour, stem))

BOOST_DEFINE_ENUM_CLASS(FewerColours, unknown, red)

struct LaterPlant {
  FewerColours colour = FewerColours::unknown;
  std::string bed = "north";
  double number;
  std::optional<std::string> note;
  tine::Time seen;
};
BOOST_DESCRIBE_STRUCT(LaterPlant, (), (colour, bed, number, note, seen))

struct Priced {
  tine::Decimal cost;
};
BOOST_DESCRIBE_STRUCT(Priced, (), (cost))

struct Names {
  std::vector<std::string> names;
};
BOOST_DESCRIBE_STRUCT(Names, (), (names))

}  // namespace garden

template <>
inline constexpr tine::Field tine::field<&garden::Plant::price>{.scale = 2};
template <>
inline constexpr tine::Field tine::field<&garden::LaterPlant::colour>{.has_default = true};
template <>
inline constexpr tine::Field tine::field<&garden::LaterPlant::bed>{.has_default = true};
template <>
inline constexpr tine::Field tine::field<&garden::LaterPlant::number>{.aliases = {"id"}};

namespace tine::test {
namespace {

using namespace garden;
using namespace std::string_literals;

const Plant kRose{7,
                  Decimal("-1.50"),
                  Date(2024y / 3 / 1),
                  Timestamp(1'999us),
                  90s,
                  "tall",
                  {{-2, {"\0\xff"s}}},
                  Colour::green,
                  {"stem", {{"left", {}}, {"right", {{"leaf", {}}}}}}};

template <class T, class Format>
Build copying(Format format) {
  return [=](Topology& topology) { topology.source("in", avro<T>()).sink("out", format); };
}

TEST(Avro, ReadsWhatItWrites) {
  TestDriver job(copying<Plant>(avro()));
  job.push("in", kRose, avro());
  job.commit();
  EXPECT_TRUE(job.sink("out", avro<Plant>()) == std::vector{kRose});
}

TEST(Avro, ResolvesAnOlderSchemaByNamesAliasesAndDefaults) {
  TestDriver job(copying<LaterPlant>(json()));
  job.push("in", kRose, avro());
  job.commit();
  EXPECT_THAT(job.sink("out"),
              ElementsAre(R"({"colour":"unknown","bed":"north","number":7,"note":null,"seen":1})"));
}

TEST(Avro, NamesWhatDoesNotFit) {
  TestDriver job(copying<Priced>(json()), {.dead_letters = true});
  job.push("in", kRose, avro());
  job.push("in", "{}");
  job.push("in", "\0\0\0\0\x09"s);
  job.commit();
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("the field cost is missing"),
                                              HasSubstr("is not Avro"), HasSubstr("no schema 9")));

  const std::string framed = "\0\0\0\0\x01\x02\xff"s;
  EXPECT_THAT(error_of([&] { json<Names>().decode({.value = framed}); }),
              HasSubstr("tine::avro<T>()"));
  EXPECT_THAT(build_error(copying<Priced>(avro())), HasSubstr("STRUCT::cost>{.scale = 2}"));
  Plant dear = kRose;
  dear.price = Decimal("1.005");
  EXPECT_THAT(error_of([&] { job.push("in", dear, avro()); }), HasSubstr("more than the 2 places"));
}

TEST(Avro, RefusesDamagedLengthsAndDepths) {
  TestDriver job(copying<Names>(json()), {.dead_letters = true});
  job.push("in", Names{{"a"}}, avro());
  const std::string frame(5, '\0');
  const std::string huge = detail::encoded(std::int64_t{1} << 60);
  for (const std::string& body :
       {huge, "\x02" + huge, "\x02\x01"s, std::string(11, '\xff'), "\x02\x02"s, "\0\0"s}) {
    job.push("in", frame + body);
  }
  job.commit();
  EXPECT_EQ(job.sink("out").size(), 1U);
  EXPECT_EQ(job.dead_letters().size(), 6U);
  EXPECT_THAT(job.dead_letters(), Each(HasSubstr("damaged")));

  TestDriver trees(copying<Branch>(json()));
  trees.push("in", Branch{}, avro());
  std::string endless = frame;
  for (int level = 0; level < 100'000; ++level) endless += "\0\x02"s;
  trees.push("in", endless);
  EXPECT_THAT(error_of([&] { trees.commit(); }), HasSubstr("128 levels"));
}

}  // namespace
}  // namespace tine::test
