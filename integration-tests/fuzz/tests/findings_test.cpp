// Input that once crashed a decoder, hung it, or had it take any amount of memory.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "job/src/cluster/peer_message.hpp"
#include "job/src/cluster/registry_values.hpp"
#include "refusal.hpp"
#include "scratch.hpp"
#include "state/src/savepoint_files.hpp"
#include "state/src/snapshot.hpp"
#include "storm/src/tuple_bytes.hpp"
#include "targets/samples.hpp"
#include "tine/aggregators.hpp"
#include "tine/detail/conversion.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/savepoint.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/sketch.hpp"
#include "tine/detail/view_reads.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;
using namespace std::string_literals;
using testing::HasSubstr;
using Kind = Schema::Kind;

constexpr std::uint64_t kHuge = std::uint64_t{1} << 62;

TEST(Findings, ASchemaCannotExhaustTheStack) {
  const std::string level = encoded(std::tuple(Kind::optional, ""s, 1U));
  EXPECT_THAT(refusal("schemas", repeated(level, 1'000'000)), HasSubstr("nested too deeply"));
}

TEST(Findings, ASchemaHasTheChildrenOfItsKind) {
  const Schema number{Kind::integer};
  for (const Schema& schema : {Schema{Kind::optional}, Schema{Kind::map, "", {number}},
                               Schema{Kind::text, "", {number}}, Schema{Kind(99)}}) {
    EXPECT_THAT(refusal("schemas", encoded(std::pair(schema, schema)) + "\1\1"),
                HasSubstr("no known kind"));
  }
}

TEST(Findings, NothingIsNotRepeatedWithoutEnd) {
  const Schema list = schema_of<std::vector<std::tuple<std::monostate>>>();
  EXPECT_THAT(refusal("schemas", encoded(std::tuple(list, list, kHuge))),
              HasSubstr("hold no data"));
  const std::string count = encoded(kHuge);
  ByteReader in(count);
  EXPECT_EQ(take_value(list, in), count);
  EXPECT_THAT(test::error_of([&] { Plan().add_state({{.name = "marks", .value = list}}); }),
              HasSubstr("\"marks\" has a list<(nothing)>, whose elements hold no data"));
  const Schema flag = schema_of<std::optional<std::monostate>>();
  EXPECT_EQ(refusal("schemas", encoded(std::tuple(flag, flag, kHuge))), "no refusal");
}

TEST(Findings, NestedMapsWhoseLastKeysAreNotTextArePrintedOnce) {
  Schema schema{Kind::boolean};
  std::string value = "\1";
  std::string expected = "true";
  for (int level = 0; level < 60; ++level) {
    const std::string empty = level == 0 ? "false" : "{}";
    schema = {Kind::map, "", {{Kind::text}, schema}};
    value = "\2\1a" + value + "\1\xff\0"s;
    expected = R"([["a",)" + expected + R"(],[{"base64":"/w=="},)" + empty + "]]";
  }
  std::string json;
  value_to_json(schema, value, json);
  EXPECT_EQ(json, expected);
}

TEST(Findings, EveryDoubleIsFoundAndRankedByItsText) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> any(0, 1000);
  const auto window_of = [](double value) { return fmt::format(R"([{{"value":{}}}])", value); };
  for (int sample = 0; sample < 1000; ++sample) {
    const double number = any(random);
    ASSERT_EQ(key_from_text(schema_of<double>(), fmt::to_string(number)), encoded_key(number));
    std::string rank;
    std::string next_rank;
    append_windows_rank(schema_of<std::vector<std::tuple<Time, Time, double>>>(), window_of(number),
                        "", rank);
    append_windows_rank(schema_of<std::vector<std::tuple<Time, Time, double>>>(),
                        window_of(std::nextafter(number, 2000)), "", next_rank);
    ASSERT_LT(rank, next_rank) << number;
  }
}

TEST(Findings, ASketchHasOnlyItsOwnRegisters) {
  for (const Sketch& sketch : {Sketch{.dense = "short"}, Sketch{.sparse = {0xff}},
                               Sketch{.dense = std::string(4096, '\x7f')}}) {
    EXPECT_THAT(refusal("sketches", encoded(sketch)), HasSubstr("damaged: a sketch"));
  }
}

TEST(Findings, AStatedCountOfPanesIsNotAllocated) {
  EXPECT_THAT(refusal("panes", encoded(kHuge)), HasSubstr("before its last pane"));
}

TEST(Findings, AnEmptyAggregateHasNoResult) {
  const auto expect_refusal = [](auto unbound) {
    auto aggregator = bound_to<std::string>(unbound);
    EXPECT_THAT(test::error_of([&] { result_of(aggregator, {}); }), HasSubstr("is empty"));
  };
  expect_refusal(min());
  expect_refusal(first());
  expect_refusal(max_by(std::identity()));
}

TEST(Findings, AFramesStatedSizeIsNotAllocated) {
  const auto frame = [](std::uint64_t changes, const std::string& bytes) {
    return encoded(std::string(9, '\1') + encoded(std::tuple(1U, 1U, 0U, changes, 0U)) + bytes);
  };
  EXPECT_THAT(refusal("slot-log", frame(kHuge, "a")), HasSubstr("has lost txid 1"));
  EXPECT_THAT(refusal("slot-log", frame(1, "ab")), HasSubstr("damaged frame"));

  std::string header(1, static_cast<char>(kFormatVersion));
  put_raw(header, kHuge);
  EXPECT_THAT(refusal("log-segments", header + std::string(40, 'x')), HasSubstr("no whole frame"));
}

TEST(Findings, AnIndexNamesOnlyItsOwnFiles) {
  for (const std::string name : {"../other", "/other", ".."}) {
    const SnapshotIndex snapshot{.files = {{name}}};
    EXPECT_THAT(refusal("snapshots", Database::versioned(snapshot)), HasSubstr("outside"));
    const SavepointIndex savepoint{.files = {{kSavepointRowsFile, {}}, {name, {}}}};
    EXPECT_THAT(refusal("savepoints", char{kSavepointVersion} + encoded(savepoint)),
                HasSubstr("outside"));
  }
  for (const std::string home : {"..", "a/..", "/a", "a/b/c"}) {
    const SnapshotIndex snapshot{.files = {{.name = "file", .home = home}}};
    EXPECT_THAT(refusal("snapshots", Database::versioned(snapshot)), HasSubstr("outside"));
  }
}

TEST(Findings, NothingIsDividedByNoShardsOrWorkers) {
  const Catalog none{.shards = 0};
  EXPECT_THAT(refusal("snapshots", Database::versioned(SnapshotIndex{none})), HasSubstr("shards"));
  EXPECT_THAT(refusal("snapshots", Database::versioned(SnapshotIndex{.placement = {1, 0, 0}})),
              HasSubstr("no slot"));
  EXPECT_THAT(refusal("savepoints", char{kSavepointVersion} + encoded(SavepointIndex{none})),
              HasSubstr("shards"));
  EXPECT_THAT(test::error_of([&] { unversioned<Catalog>(kCatalog, versioned(none)); }),
              HasSubstr("shards"));
}

TEST(Findings, EachSeatHasASlot) {
  ClusterRecord record = sample_record();
  ++record.serial;
  record.layout.snapshots.pop_back();
  EXPECT_THAT(refusal("ledger", versioned(LedgerHead{record})), HasSubstr("seats"));
  EXPECT_THAT(refusal("letters", peer_message_bytes({1, ToMember(record)})), HasSubstr("seats"));
}

TEST(Findings, AShuffledMessageHasAShardAndAPort) {
  // In the seed, a step, no unfinished nodes and a size of two bytes precede the first envelope.
  constexpr std::size_t kShardHighByte = 4 + 17;
  const std::string parcel = target_named("shuffle").seeds().back();
  for (const auto& [at, byte] : {std::pair(kShardHighByte, '\x7f'), {kShardHighByte + 1, '\1'}}) {
    std::string changed = parcel;
    changed.at(at) = byte;
    EXPECT_THAT(refusal("shuffle", changed), HasSubstr("a peer shuffled")) << at;
  }
}

TEST(Findings, ATuplesCountDepthAndKindsAreChecked) {
  EXPECT_THAT(refusal("tuples", encoded(kHuge)), HasSubstr("ends early"));
  EXPECT_THAT(refusal("tuples", repeated("\1\6", 1'000'000)), HasSubstr("more than 128 levels"));
  EXPECT_THAT(refusal("tuples", "\1\x08\0"s), HasSubstr("no known kind"));
}

TEST(Findings, ATupleThatCannotBeReadIsNotSent) {
  storm::Values tuple{storm::Value::parse(repeated("[", 128) + "0" + repeated("]", 128))};
  std::string bytes;
  storm::put_values(tuple, bytes);
  EXPECT_EQ(refusal("tuples", bytes), "no refusal");
  EXPECT_THAT(test::error_of([&] { storm::put_values({storm::Value(tuple)}, bytes); }),
              HasSubstr("more than 128 levels"));
}

TEST(Findings, AWorkersReplyMustFitTheRead) {
  for (const ViewReply& reply : {ViewReply{.answered = 0}, ViewReply{.answered = 3},
                                 ViewReply{.rows = {{.index = 9}}, .answered = 2}}) {
    EXPECT_THAT(refusal("view-replies", encoded(std::pair(ViewRead::Kind::get, reply))),
                HasSubstr("does not fit"));
  }
  EXPECT_THAT(refusal("view-replies", encoded(std::pair(ViewRead::Kind::output, ViewReply{}))),
              HasSubstr("does not fit"));
  auto scan = decoded<ViewRead>(target_named("view-reads").seeds().at(1));
  scan.keys.clear();
  EXPECT_EQ(refusal("view-reads", encoded(scan)), "no refusal");
}

TEST(Findings, AnAvroNameIsNotRepeatedAtAnyLength) {
  const std::string name(2000, 'a');
  for (const std::string& schema :
       {R"({"type":"fixed","size":1,"name":"F","namespace":")" + name + R"("})",
        R"({"type":"record","name":"R","fields":[{"type":"int","name":")" + name + R"("}]})"})
    EXPECT_THAT(refusal("avro", schema + "\n"), HasSubstr("longer than 1024 bytes"));
}

}  // namespace
}  // namespace tine::fuzz
