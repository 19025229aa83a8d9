#include "job_inputs.hpp"

#include <fmt/core.h>

#include "tine/detail/plan.hpp"
#include "tine/sql/planner.hpp"

namespace tine::sql {
namespace {

Time time_in(Value value) { return floor<Duration>(Scalar<Timestamp>::from(value.whole)); }

class RowTimes final : public Implementing<RowTimes, Judging<Time>> {
 public:
  explicit RowTimes(std::size_t slot) : slot_(slot) {}

  void judge(Walk& walk, Time* answers) override {
    do {
      answers[walk.at] = time_in(walk.item<Row>().value.values[slot_]);
    } while (walk.next());
  }

 private:
  std::size_t slot_;
};

/// Of EncodedRows in foreign form. The time is the last of `types`.
class ChangeRowTimes final : public Implementing<ChangeRowTimes, Judging<Time>> {
 public:
  explicit ChangeRowTimes(std::vector<Type> types) : types_(std::move(types)) {}

  void judge(Walk& walk, Time* answers) override {
    do {
      arena_.reset();
      ByteReader in(walk.item<EncodedRow>().value.value);
      const Value time =
          read_values(types_, in, arena_.make<Value>(types_.size()), arena_, Form::foreign)[-1];
      if (time.is_null)
        throw Error(fmt::format("the column \"{}\" is missing or null, but it has the WATERMARK",
                                types_.back().field));
      answers[walk.at] = time_in(time);
    } while (walk.next());
  }

 private:
  std::vector<Type> types_;
  Arena arena_;
};

class SourceInput final : public JobInput {
 public:
  SourceInput(Plan& plan, Columns& all, const SourceDefinition& source)
      : plan_(plan), all_(all), source_(source) {
    name = source.name;
    columns = source.columns;
    drops_late = source.drops_late;
    const std::size_t first = source.row.size() - source.layout.generated.size();
    for (std::size_t at = first; at < source.row.size(); ++at)
      formulas[source.row[at].id] = text_of(source.layout.generated[at - first]);
  }

  void open() override {
    if (rows_) return;
    placed(source_.place, [&] { source_.changes ? open_mirror() : open_records(); });
    plan_.sources.back().address = source_.address;
    noted({&plan_, {plan_.sources.back().node}}, source_.place);
    if (!table_) return;
    rows_ = flow_of(*table_);
    PlanState& state = plan_.states[table_->point.state];
    if (!source_.ttl) state.growth = "it keeps a row for each key, until that is deleted";
  }

  Flow read(const ColumnSet& needed, std::span<const Expr> /*filters*/) override {
    open();
    for (std::size_t at = 0; at < source_.row.size(); ++at) {
      if (needed.contains(source_.row[at].id)) source_.used->at(at) = true;
    }
    rows_->settle(all_, {});
    return *rows_;
  }

  std::optional<Flow> inserts() override {
    open();
    if (!inserts_) return std::nullopt;
    const auto decode =
        row_maker([types = source_.layout.types](const EncodedRow& row, Arena& arena, auto emit) {
          ByteReader in(row.value);
          Value* const values = arena.make<Value>(types.size());
          read_values(types, in, values, arena, Form::foreign);
          emit(values, 1);
        });
    return appended(add_transform(*inserts_, {.what = "inserts", .name = name}, decode));
  }

  std::optional<StoredTable> table() override {
    open();
    return table_;
  }
  std::optional<KeyedInput> versions() override {
    open();
    return versions_;
  }

 private:
  Flow appended(const PlanPoint& point) const {
    Flow flow{.point = point,
              .layout = ids_of(source_.row),
              .drops_late = drops_late,
              .refuses_late = !drops_late};
    if (const auto time = source_.layout.time) flow.times[source_.row[*time].id] = {Duration(0)};
    return flow;
  }

  std::vector<NamedColumn> key_columns() const {
    std::vector<NamedColumn> key;
    for (const std::size_t at : source_.layout.key) key.push_back(source_.row[at]);
    return key;
  }

  void open_records() {
    const std::vector<NamedColumn> key = key_columns();
    PlanPoint point = add_source(plan_, {.what = "source", .name = name},
                                 record_reader(source_.layout, *source_.format), !key.empty());
    if (source_.event_time)
      point = add_event_time(point, {.what = "watermark", .name = name},
                             new RowTimes(*source_.layout.time), *source_.event_time);
    rows_ = appended(point);
    if (key.empty()) return;
    std::vector<NamedColumn> others = columns;
    std::erase_if(others, [&](const NamedColumn& column) {
      return std::ranges::count(key, column.id, &NamedColumn::id) > 0;
    });
    const KeyedInput latest{point, key_picker(rows_->select(all_, key)),
                            value_picker(rows_->select(all_, others), Framing::optional)};
    table_ = {add_latest_table(latest, {.what = "table", .name = name}, {.ttl = source_.ttl}),
              ids_of(key), ids_of(others)};
    if (source_.event_time) versions_.emplace(latest);
  }

  void open_mirror() {
    const std::vector<Type>& types = source_.layout.types;
    std::vector<Type> key;
    for (const std::size_t at : source_.layout.key) key.push_back(types[at]);
    const auto time = source_.layout.time;
    const MirrorPoint mirror = add_mirror(
        plan_, {.what = "mirror", .name = name}, *source_.changes, schema_for(key, Form::foreign),
        schema_for(types, Form::foreign), source_.event_time,
        time ? new ChangeRowTimes(
                   {types.begin(), types.begin() + static_cast<std::ptrdiff_t>(*time) + 1})
             : nullptr);
    table_ = {mirror.table, ids_of(key_columns()), ids_of(source_.row), Form::foreign};
    versions_.emplace(mirror.versions);
    inserts_ = mirror.inserts;
  }

  Plan& plan_;
  Columns& all_;
  SourceDefinition source_;
  std::optional<Flow> rows_;
  std::optional<StoredTable> table_;
  std::optional<KeyedInput> versions_;
  std::optional<PlanPoint> inserts_;
};

class ViewInput final : public JobInput {
 public:
  ViewInput(Plan& plan, Declarations& declared, const std::string& own_name, Result result,
            std::optional<Duration> ttl, const Place& place)
      : plan_(plan), declared_(declared), result_(std::move(result)), ttl_(ttl), place_(place) {
    name = own_name;
    columns = result_.columns;
  }

  void open() override {
    if (stored_) return;
    Planner planner(plan_, declared_, name);
    stored_ = placed(place_, [&] { return planner.store(result_, ttl_, place_); });
    planner.finish();
  }

  Flow read(const ColumnSet& /*needed*/, std::span<const Expr> /*filters*/) override {
    open();
    stored_->rows.settle(declared_.columns, ids_of(columns));
    return stored_->rows;
  }

  std::optional<StoredTable> table() override {
    open();
    return stored_->table;
  }

 private:
  Plan& plan_;
  Declarations& declared_;
  Result result_;
  std::optional<Duration> ttl_;
  Place place_;
  std::optional<Planner::Stored> stored_;
};

}  // namespace

std::shared_ptr<JobInput> source_input(Plan& plan, Columns& columns,
                                       const SourceDefinition& source) {
  return std::make_shared<SourceInput>(plan, columns, source);
}

std::shared_ptr<JobInput> view_input(Plan& plan, Declarations& declared, const std::string& name,
                                     const Result& result, std::optional<Duration> ttl,
                                     const Place& place) {
  return std::make_shared<ViewInput>(plan, declared, name, result, ttl, place);
}

}  // namespace tine::sql
