#include "watcher.hpp"

#include <map>

#include "tine/detail/outbox.hpp"
#include "tine/sql/planner.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::sql {
namespace {

class WatchingSink final : public Sink {
 public:
  explicit WatchingSink(JobFile::Watcher watcher) : watcher_(std::move(watcher)) {}

  std::optional<TxId> open() override { return std::nullopt; }

  /// A record's key is its weight.
  void write(std::span<const OutputBatch* const> batches) override {
    for (const OutputBatch* const batch : batches) {
      std::vector<std::pair<std::string, std::int64_t>> rows;
      std::map<std::string_view, std::size_t> places;
      batch->for_each([&](const RawRecord& record) {
        const auto [place, is_new] = places.try_emplace(*record.value, rows.size());
        if (is_new) rows.emplace_back(*record.value, 0);
        rows[place->second].second += decoded<std::int64_t>(*record.key);
      });
      std::erase_if(rows, [](const auto& row) { return row.second == 0; });
      if (!rows.empty()) watcher_.on_rows(rows);
    }
  }

 private:
  JobFile::Watcher watcher_;
};

class WatchedRows final : public Implementing<WatchedRows, Encoding> {
 public:
  explicit WatchedRows(const Selection& shown) : writer_(shown.types, shown.slots) {}

  void connect(const SinkBinding& /*binding*/) const override {}
  void list_fields(PlanSink& /*sink*/) const override {}
  void encode(Walk& walk, OutboxWriter& outbox, Context& /*context*/) override {
    do {
      const Row& row = walk.item<Row>().value;
      outbox.add({.key = encoded(row.weight)},
                 [&](std::string& out) { writer_.write(row.values, out); });
    } while (walk.next());
  }

 private:
  JsonRowWriter writer_;
};

}  // namespace

void add_watcher(Plan& plan, Declarations& declared, const Result& result,
                 const JobFile::Watcher& watcher) {
  std::string name = "query";
  while (declared.inputs.contains(name)) name += '_';
  Planner planner(plan, declared, name);
  const Flow flow = planner.stream(result);
  planner.finish();
  const std::vector<NamedColumn> shown = with_distinct_names(result.columns);
  add_sink(flow.point, {.what = "sink", .name = name},
           new WatchedRows(flow.select(declared.columns, shown)));
  bind_last_sink(plan, [watcher](const SinkOptions& /*options*/) {
    return std::make_unique<WatchingSink>(watcher);
  });
  std::vector<std::string> names;
  for (const NamedColumn& column : shown) names.push_back(column.name);
  watcher.on_columns(names, flow.updates);
}

}  // namespace tine::sql
