#include "tine/detail/catalog.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/changes.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/schema_json.hpp"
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

Schema colour(std::vector<std::pair<std::string, std::int64_t>> enumerators) {
  return {.kind = Schema::Kind::enumeration, .enumerators = std::move(enumerators)};
}

TEST(Catalog, AnEnumeratorMayBeAddedOrRenamedButKeepsItsNumber) {
  for (Schema StateSpec::*part : {&StateSpec::key, &StateSpec::value}) {
    Catalog stored = shop();
    stored.states[0].*part = colour({{"red", 0}, {"blue", 1}});
    const auto outcome = [&](Schema now) {
      Catalog wanted = shop();
      wanted.states[0].*part = std::move(now);
      return error_of([&] { reconciled(stored, wanted, {}); });
    };
    EXPECT_EQ(outcome(colour({{"red", 0}, {"navy", 1}, {"green", 2}})), "no error");
    EXPECT_THAT(outcome(colour({{"red", 0}, {"green", 1}, {"blue", 2}})),
                HasSubstr("had the enumerator blue as 1, which is now 2"));
    EXPECT_THAT(outcome(colour({{"red", 0}})), HasSubstr("has lost the enumerator blue"));
  }
}

TEST(Catalog, ADerivedTableIsNewBesideAStoredTableOrStartsEmptyWithIt) {
  Catalog wanted = shop();
  wanted.states.emplace_back(table("c")).derived_from = {"a"};
  EXPECT_EQ(reconciled(shop(), wanted, {}).state("a"), 0);
  wanted.orders.drops = {"a"};
  const Catalog derived = reconciled(shop(), wanted, {});
  EXPECT_EQ(derived.state("a"), 2);

  const Progress committed{.catalog = {derived.version}};
  EXPECT_EQ(reconciled(derived, wanted, committed).state("a"), 2) << "the flag has done its work";
  wanted.states[0].definition = "sum";
  EXPECT_THAT(error_of([&] { reconciled(derived, wanted, committed); }),
              HasSubstr("\"c\" is made of the rows of \"a\", which starts empty"));
}

/// The shop, with rows of these integer fields and defaults in "a".
Catalog shop_with(const std::vector<std::pair<std::string, int>>& fields) {
  Catalog catalog = shop();
  Schema& value = catalog.states[0].value = {Schema::Kind::structure};
  for (const auto& [name, initial] : fields) {
    value.children.push_back({.kind = Schema::Kind::integer, .field = name});
  }
  Schema with_defaults = value;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    with_defaults.children[at].initial = encoded(fields[at].second);
  }
  catalog.states[0].layouts = {{.kind = Schema::Kind::tuple, .children = {with_defaults, {}}}};
  return catalog;
}

/// A data directory that one version of a job after another opens.
class Versions : public testing::Test {
 protected:
  void open(const Catalog& wanted) {
    store.reset();
    store.emplace(data.path(), wanted,
                  StoreOptions{.on_checkpoint = [this](TxId txid) { checkpointed = txid; }});
    entry = store->ledger().raise_epoch();
    store->log().replay(store->checkpointed(), entry.txid,
                        [&](const Delta& delta) { store->reveal(delta); });
  }

  void commit(std::string changes) {
    const Delta delta{++entry.txid, std::make_shared<const std::string>(std::move(changes)),
                      std::make_shared<const std::string>()};
    entry.progress.catalog.version = store->catalog().version;
    store->log().append(entry.epoch, delta);
    store->ledger().decide(entry);
    store->reveal(delta);
  }

  void put(const std::string& key, const std::string& value) {
    Buffer rows;
    put_change(rows, {.row = {key, value}, .version = store->catalog().states[0].version()});
    std::string changes;
    put_section(changes, 0, store->catalog().shard_of(0, key), rows.view());
    commit(changes);
  }

  void checkpoint() {
    store->checkpoint_now();
    ASSERT_TRUE(test::eventually([&] { return checkpointed == entry.txid; }));
  }

  /// As `tine dump` reads it.
  std::string dump() {
    store.reset();
    const auto view = read_data_directory(data.path()).view;
    std::string json;
    const auto rows = scan_all(*view, 0);
    while (const StoredRow* row = rows->next()) {
      value_to_json(view->catalog().states[0].value, row->value, json);
    }
    return json;
  }

  test::Scratch data;
  std::atomic<TxId> checkpointed = 0;
  std::optional<Store> store;
  LedgerEntry entry;
};

TEST_F(Versions, ARowTakesTheDefaultThatAFieldWasAddedWith) {
  open(shop_with({{"x", 0}}));
  put("k1", encoded(1));
  checkpoint();
  open(shop_with({{"y", 20}, {"x", 0}}));
  put("k2", encoded(std::pair(2, 2)));
  open(shop_with({{"x", 0}, {"y", 99}, {"z", 30}}));
  commit("");
  EXPECT_EQ(dump(), R"({"x":1,"y":20,"z":30}{"x":2,"y":2,"z":30})");
}

TEST_F(Versions, ACheckpointBeforeTheFirstCommitLeavesRowsForTheOldJob) {
  open(shop_with({{"x", 0}}));
  put("k", encoded(1));
  open(shop_with({{"y", 20}, {"x", 0}}));
  checkpoint();
  EXPECT_EQ(dump(), R"({"x":1})");
  open(shop_with({{"x", 0}}));
  commit("");
  EXPECT_EQ(dump(), R"({"x":1})");
}

TEST_F(Versions, ACheckpointFreesTheRowsOfADroppedState) {
  open(shop_with({{"x", 0}}));
  put("k", encoded(1));
  checkpoint();
  put("other", encoded(2));
  open({.job = "shop", .shards = 0, .states = {table("b")}, .orders = {.drops = {"a"}}});
  std::string changes;
  put_section(changes, 0, 0, {});
  commit(changes);
  checkpoint();
  EXPECT_TRUE(store->view()->is_empty(0));
  // A row that is written after them makes the view read the tables again.
  put("later", encoded(3));
  checkpoint();
  EXPECT_EQ(dump(), R"({"x":3})");
}

}  // namespace
}  // namespace tine::detail
