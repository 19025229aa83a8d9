#include "tine/detail/queries.hpp"

#include <gmock/gmock.h>

#include <future>
#include <random>

#include "scratch.hpp"
#include "tine/detail/key_codec.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Rows = std::map<std::string, std::string>;

struct OpenWindow {
  int start;
  int value;
};
BOOST_DESCRIBE_STRUCT(OpenWindow, (), (start, value))

/// Every state has the same rows.
class MapView final : public View {
 public:
  MapView(TxId txid, Rows rows) : txid_(txid), rows_(std::move(rows)) {
    catalog_.shards = 4;
    const Schema text = schema_of<std::string>();
    catalog_.states = {{.name = "numbers", .key = text, .value = schema_of<int>()},
                       {.name = "texts", .key = text, .value = text},
                       {.name = "timers", .key = text, .internal = true},
                       {.name = "open",
                        .kind = "window",
                        .key = text,
                        .value = schema_of<std::vector<OpenWindow>>(),
                        .window = {WindowShape::Kind::sliding, 10s, 2s}}};
  }

  TxId txid() const override { return txid_; }
  const Catalog& catalog() const override { return catalog_; }
  bool is_empty(StateId) const override { return rows_.empty(); }
  DuePlace due_keys(StateId, Shard, const DuePlace&, std::size_t,
                    std::vector<std::string>&) const override {
    return {};
  }

  void get(StateId state, std::span<const KeyRef> keys,
           const std::function<void(std::size_t, const StoredRow&)>& found) const override {
    for (std::size_t i = keys.size(); i-- > 0;) {
      const auto row = rows_.find(std::string(keys[i].key));
      if (row == rows_.end() || keys[i].shard != catalog_.shard_of(state, row->first)) continue;
      found(i, {row->first, row->second});
    }
  }

  std::unique_ptr<RowCursor> scan(StateId state, Shard shard, std::string_view from,
                                  std::string_view to) const override {
    auto cursor = std::make_unique<Cursor>();
    cursor->pause = pause;
    for (const auto& [key, value] : rows_) {
      if (catalog_.shard_of(state, key) == shard && key >= from && (to.empty() || key < to)) {
        cursor->rows.push_back({key, value});
      }
    }
    return cursor;
  }

  /// Before each row of a scan.
  std::chrono::microseconds pause{0};

 private:
  struct Cursor final : RowCursor {
    const StoredRow* next() override {
      std::this_thread::sleep_for(pause);
      return at < rows.size() ? &rows[at++] : nullptr;
    }
    std::vector<StoredRow> rows;
    std::size_t at = 0;
    std::chrono::microseconds pause{0};
  };

  TxId txid_;
  Rows rows_;
  Catalog catalog_;
};

std::string json_row(const std::string& key, int value) {
  return R"({"key":")" + key + R"(","value":)" + std::to_string(value) + "}";
}

class QueriesTest : public testing::Test {
 protected:
  /// `offsets` are those of the partitions of source "in".
  MapView& commit(TxId txid, Rows rows, const std::vector<std::int64_t>& offsets = {}) {
    auto progress = std::make_shared<Progress>();
    for (const std::int64_t offset : offsets) {
      const auto number = static_cast<std::int32_t>(progress->partitions.size());
      progress->partitions.push_back({"in", {"topic", number}, {offset}});
    }
    const auto view = std::make_shared<MapView>(txid, std::move(rows));
    latest.set({view, progress});
    return *view;
  }

  /// Commits seeded rows, and returns them.
  std::map<std::string, int> commit_numbers(std::size_t count) {
    std::mt19937 random(3);
    std::map<std::string, int> numbers;
    while (numbers.size() < count)
      numbers[std::to_string(random() % 9999)] = int(random() % 99) - 50;
    Rows rows;
    for (const auto& [key, number] : numbers) rows[key] = encoded(number);
    view = &commit(1, rows);
    return numbers;
  }

  std::future<QueryReply> get_later(ReadOptions options) {
    options.timeout = 2min;
    return std::async(std::launch::async,
                      [this, options] { return queries.get("numbers", {"a"}, options); });
  }

  LatestCommit latest;
  Queries queries{latest};
  MapView* view = nullptr;
};

TEST_F(QueriesTest, PagesCoverARangeOnceInOrder) {
  std::vector<std::string> expected;
  for (const auto& [key, number] : commit_numbers(1000)) {
    if (key.starts_with("4") && key >= "41" && key < "48")
      expected.push_back(json_row(key, number));
  }
  for (const std::uint32_t limit : {1U, 7U, static_cast<std::uint32_t>(expected.size())}) {
    ScanRange range{.prefix = "4", .from = "41", .to = "48", .limit = limit};
    std::vector<std::string> rows;
    do {
      const QueryReply page = queries.scan("numbers", range, {});
      ASSERT_EQ(page.rows.size(), std::min<std::size_t>(limit, expected.size() - rows.size()));
      rows.insert(rows.end(), page.rows.begin(), page.rows.end());
      range.page = page.next_page;
      ASSERT_EQ(range.page.empty(), rows.size() == expected.size());
    } while (!range.page.empty());
    EXPECT_EQ(rows, expected);
  }
}

TEST_F(QueriesTest, TopBreaksTiesByKey) {
  std::multimap<int, std::string, std::greater<>> ranked;
  for (const auto& [key, number] : commit_numbers(1000))
    ranked.emplace(number, json_row(key, number));
  for (const std::uint32_t count : {1U, 25U, 2000U}) {
    std::vector<std::string> expected;
    for (const auto& [number, row] : ranked) {
      if (expected.size() < count) expected.push_back(row);
    }
    EXPECT_EQ(queries.top("numbers", count, "", {}).rows, expected);
  }
}

TEST_F(QueriesTest, ThePlanShowsWindowsAndTheyRankByValue) {
  commit(4, {{"a", encoded(1)}, {"b", encoded(2)}});
  const auto window = [](std::string_view value) {
    const int number = decoded<int>(value);
    return encoded(std::vector<OpenWindow>{{number, -number}});
  };
  Queries live(latest, std::make_shared<Plan>(Plan{.states = {{{"open"}, false, window}}}));
  EXPECT_THAT(live.get("open", {"b", "c"}, {}).rows,
              ElementsAre(R"([{"start":2,"value":-2}])", "null"));
  EXPECT_THAT(live.top("open", 1, "", {}).rows, ElementsAre(HasSubstr(R"("key":"a")")));
  EXPECT_THAT(error_of([&] { queries.top("open", 1, "", {}); }), HasSubstr("ask the running job"));
}

TEST_F(QueriesTest, InternalStatesAreNotOffered) {
  commit(1, {});
  EXPECT_THAT(error_of([&] { queries.scan("timers", {}, {}); }),
              testing::EndsWith("its states are: numbers, texts, open"));
  EXPECT_THAT(queries.describe({}).rows.at(0), testing::Not(HasSubstr("timers")));
}

TEST_F(QueriesTest, WaitForWhatTheClientHasSeenOrWritten) {
  commit(1, {{"a", encoded(1)}}, {5});
  EXPECT_EQ(queries.get("numbers", {"a"}, {.seen = 1, .after = {"in:0@4"}}).txid, 1U);
  const auto error = [&](ReadOptions options) {
    options.timeout = 5ms;
    return error_of([&] { queries.describe(options); });
  };
  EXPECT_THAT(error({.seen = 2}), HasSubstr("has seen txid 2, but the job is at 1"));
  EXPECT_THAT(error({.after = {"in:0@5"}}), HasSubstr("next offset to commit there is 5"));
  EXPECT_THAT(error({.after = {"in:1@0"}}), HasSubstr("no partition that holds in:1@0"));

  auto seen = get_later({.seen = 3});
  auto written = get_later({.after = {"in:0@5", "in:1@0"}});
  commit(2, {{"a", encoded(2)}}, {6});
  commit(3, {{"a", encoded(3)}}, {6, 1});
  EXPECT_THAT(seen.get().rows, ElementsAre("3"));
  EXPECT_THAT(written.get().rows, ElementsAre("3"));
}

TEST_F(QueriesTest, WaitingEndsWithTheJob) {
  commit(1, {});
  auto waiting = get_later({.seen = 2});
  latest.close();
  EXPECT_THAT(error_of([&] { waiting.get(); }), HasSubstr("the job is stopping"));
}

TEST_F(QueriesTest, CancellingEndsWaitsAndScans) {
  commit_numbers(1000);
  auto waiting = get_later({.seen = 2});
  queries.cancel();
  EXPECT_THAT(error_of([&] { waiting.get(); }), HasSubstr("the job is stopping"));
  EXPECT_THAT(error_of([&] { queries.top("numbers", 1, "", {}); }), HasSubstr("stopping"));
}

TEST_F(QueriesTest, LongScansStopAtTheDeadline) {
  commit_numbers(1000);
  view->pause = 100us;
  const ReadOptions hurry{.timeout = 10ms};
  EXPECT_THAT(error_of([&] { queries.top("numbers", 1, "", hurry); }), HasSubstr("timed out"));
  EXPECT_THAT(error_of([&] { queries.scan("numbers", {}, hurry); }), HasSubstr("timed out"));
}

TEST_F(QueriesTest, RepliesStayWithinTheLimits) {
  const std::string large = encoded(std::string(kMaxReplyBytes * 2 / 5, 'x'));
  commit(1, {{"a", large}, {"b", large}, {"c", large}});
  const QueryReply page = queries.scan("texts", {}, {});
  EXPECT_EQ(page.rows.size(), 2U);
  EXPECT_EQ(queries.scan("texts", {.page = page.next_page}, {}).rows.size(), 1U);
  EXPECT_THAT(error_of([&] { queries.get("texts", {"a", "b", "c"}, {}); }), HasSubstr("8 MiB"));
  EXPECT_THAT(error_of([&] { queries.top("texts", 3, "", {}); }), HasSubstr("8 MiB"));

  std::vector<std::string> keys(kMaxQueryRows, "none");
  EXPECT_EQ(queries.get("texts", keys, {}).rows.size(), keys.size());
  keys.emplace_back();
  EXPECT_THAT(error_of([&] { queries.get("texts", keys, {}); }), HasSubstr("from 1 to 10000"));
  EXPECT_THAT(error_of([&] { queries.scan("texts", {.limit = 0}, {}); }), HasSubstr("from 1 to"));
  EXPECT_THAT(error_of([&] { queries.top("texts", 10'001, "", {}); }), HasSubstr("from 1 to"));
}

}  // namespace
}  // namespace tine::detail
