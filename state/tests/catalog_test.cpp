#include "tine/detail/catalog.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {
namespace {

using test::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

StateSpec table(const std::string& name) {
  return {name, "table", "count", schema_of<std::string>(), schema_of<std::int64_t>()};
}

Catalog shop() {
  return {.job = "shop", .shards = 8, .states = {table("a"), table("b")}, .sinks = {"out"}};
}

std::string refusal(const std::function<void(Catalog&)>& change) {
  Catalog wanted = shop();
  change(wanted);
  return error_of([&] { reconciled(shop(), wanted, {}); });
}

TEST(Catalog, StatesAndSinksKeepTheirIdsWhenTheJobAddsOrReordersThem) {
  const Catalog merged = reconciled(shop(),
                                    {.job = "shop",
                                     .shards = 0,
                                     .states = {table("c"), table("b"), table("a")},
                                     .sinks = {"new"}},
                                    {});
  EXPECT_EQ(merged.state("a"), 0);
  EXPECT_EQ(merged.state("b"), 1);
  EXPECT_EQ(merged.state("c"), 2);
  EXPECT_EQ(merged.shards, 8U);
  EXPECT_THAT(merged.sinks, ElementsAre("out", "new"));
}

TEST(Catalog, RefusesAnotherJobOrShardCountOrAMissingState) {
  EXPECT_THAT(refusal([](Catalog& it) { it.job = "bank"; }),
              AllOf(HasSubstr("\"shop\", not \"bank\""), HasSubstr("--data")));
  EXPECT_THAT(refusal([](Catalog& it) { it.shards = 16; }),
              AllOf(HasSubstr("at 8"), HasSubstr("--shards 16")));
  EXPECT_THAT(refusal([](Catalog& it) { it.states.pop_back(); }), HasSubstr("\"b\" is gone"));
}

TEST(Catalog, NamesEveryDifferenceAtOnce) {
  EXPECT_THAT(refusal([](Catalog& it) {
                it.states[0].kind = "window";
                it.states[0].definition = "sum";
                it.states[0].key = schema_of<std::int64_t>();
                it.states[1].value = schema_of<std::string>();
                it.states[1].hidden = schema_of<double>();
                it.states[1].shard_fields = 1;
              }),
              AllOf(HasSubstr("\"a\": its kind was table and is now window"),
                    HasSubstr("\"a\": its definition was count and is now sum"),
                    HasSubstr("\"a\": its key was string and is now int"),
                    HasSubstr("\"b\": its value was int and is now string"),
                    HasSubstr("\"b\": its working state"), HasSubstr("\"b\": its shard prefix"),
                    HasSubstr("Undo the change")));
}

TEST(Catalog, AnUnknownStateIsAnsweredWithThePublicOnes) {
  Catalog catalog = shop();
  catalog.states[1].internal = true;
  EXPECT_THAT(error_of([&] { catalog.state("z"); }), testing::EndsWith("its states are: a"));
}

TEST(Catalog, ARefusedJobLeavesTheStoredCatalogAsItWas) {
  const test::Scratch data;
  const std::string uuid = Store(data.path(), shop(), {}).catalog().uuid;
  Catalog changed = shop();
  changed.states[0].definition = "sum";
  changed.states.push_back(table("c"));
  EXPECT_THAT(error_of([&] { const Store store(data.path(), changed, {}); }),
              AllOf(HasSubstr(data.path().string()), HasSubstr("was count and is now sum")));

  const Store store(data.path(), shop(), {});
  EXPECT_EQ(store.catalog().uuid, uuid);
  EXPECT_EQ(store.catalog().states.size(), 2U);
}

}  // namespace
}  // namespace tine::detail
