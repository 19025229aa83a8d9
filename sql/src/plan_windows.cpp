// TUMBLE, HOP and SESSION. A GROUP BY just above one is a window kernel. Elsewhere each row is
// given once for each of its windows, with the window's last millisecond as its event time, so that
// rows of one window can still be brought together and closed by that time.
#include <fmt/core.h>

#include "accumulation.hpp"
#include "calendar.hpp"
#include "tine/detail/change_kernels.hpp"
#include "tine/sql/planner.hpp"

namespace tine::sql {
namespace {

constexpr Duration kTick{1};

Value bounds_value(Time start, Time end, Arena& arena) {
  const auto micros = [](Time time) { return whole_value(1000 * time.time_since_epoch().count()); };
  return kept(std::array{micros(start), micros(end)}, arena);
}

/// Its arguments are a time, and the size, slide and offset in milliseconds.
Value even_windows(const Call& x) {
  const std::int64_t time = floor_quotient(checked_time(x.whole(0)), 1000);
  const std::int64_t slide = x.whole(2);
  std::vector<Value> all;
  for (std::int64_t end = time - floor_remainder(time - x.whole(3), slide) + slide;
       end - x.whole(1) <= time; end += slide)
    all.push_back(bounds_value(Time(Duration(end - x.whole(1))), Time(Duration(end)), x.arena));
  return x.give(all);
}

/// Its arguments are a time, the unit, the offset and the zone.
Value calendar_window(const Call& x) {
  const CalendarWindows windows{static_cast<CalendarWindows::Unit>(x.whole(1)),
                                zone_named(x.zone()),
                                {.offset = Duration(x.whole(2))}};
  const auto [start, end] =
      window_at(windows, Time(Duration(floor_quotient(checked_time(x.whole(0)), 1000))));
  return x.give(std::array{bounds_value(start, end, x.arena)});
}

/// An array of the start and end of each window that the time is in.
Expr windows_of(const Windows& windows, const Expr& time) {
  const Type type = array_of({Kind::record, {named(time.type, "start"), named(time.type, "end")}});
  const auto count = [](Duration span) { return whole_constant(span.count()); };
  if (const auto* const even = std::get_if<TimeWindows>(&windows.shape))
    return applied("windows", type, even_windows,
                   {time, count(even->size), count(even->slide), count(even->options.offset)});
  const auto& calendar = std::get<CalendarWindows>(windows.shape);
  return applied("calendar_window", type, calendar_window,
                 {time, whole_constant(static_cast<std::int64_t>(calendar.unit)),
                  count(calendar.options.offset), text_constant(calendar.zone.name())});
}

Duration longest_of(const Windows& windows) {
  if (const auto* const even = std::get_if<TimeWindows>(&windows.shape)) return even->size;
  constexpr std::array kDays{1, 7, 31};
  return std::chrono::days(
             kDays.at(static_cast<std::size_t>(std::get<CalendarWindows>(windows.shape).unit))) +
         std::chrono::hours(2);
}

/// For rows whose event time is their window's last millisecond.
void note_bounds(const Windows& windows, Flow& flow) {
  flow.times[windows.end] = {kTick, -kTick, true};
  if (std::holds_alternative<SessionWindows>(windows.shape)) return;
  const Duration size = longest_of(windows);
  flow.times[windows.start] = {std::nullopt, size - kTick, true};
  if (std::holds_alternative<TimeWindows>(windows.shape))
    flow.times[windows.start].ahead = kTick - size;
}

}  // namespace

void Planner::require_time(const Flow& flow, std::optional<ColumnId> time,
                           const Place& place) const {
  if (flow.updates)
    fail_at(place,
            "this needs rows that are only appended, but its input is updated. To join a source "
            "that has a PRIMARY KEY, write "
            "FOR SYSTEM_TIME AS OF; for the new rows of a Debezium source, read INSERTS(source)");
  if (time && !flow.times.contains(*time)) {
    fail_at(place, fmt::format("{} is not an event time. Give its source a WATERMARK for it; it is "
                               "kept through filters, windows, interval "
                               "joins and AS OF joins, but not through other joins or aggregates",
                               columns_.lineage(*time)));
  }
}

const Relation* Planner::windows_under(const Aggregate& aggregate, const Relation& at) const {
  ColumnSet used = set_of(Accumulation{aggregate.calls}.arguments());
  const Relation* below = at.inputs.front().get();
  for (;; below = below->inputs.front().get()) {
    if (const auto* const filter = std::get_if<Filter>(&below->what)) {
      add_columns(filter->condition, used);
    } else if (const auto* const compute = std::get_if<Compute>(&below->what)) {
      for (const auto& [id, value] : compute->columns) add_columns(value, used);
    } else if (const auto* const expand = std::get_if<Expand>(&below->what)) {
      add_columns(expand->array, used);
    } else {
      break;
    }
  }
  const auto* const windows = std::get_if<Windows>(&below->what);
  if (windows == nullptr || declared_.now || used.contains(windows->start) ||
      used.contains(windows->end))
    return nullptr;
  const auto is_key = [&](ColumnId id) { return std::ranges::count(aggregate.keys, id) > 0; };
  return is_key(windows->start) || is_key(windows->end) ? below : nullptr;
}

Flow Planner::lower(const Windows& windows, const Relation& at, Demand demand) {
  if (bypassed_.contains(&at)) return lower(*at.inputs.front(), std::move(demand));
  if (!windows.time || std::holds_alternative<SessionWindows>(windows.shape)) {
    fail_at(at.place,
            "these windows need a GROUP BY just after them, with window_start or window_end as a "
            "key, and "
            "no other use of those before it");
  }
  Flow flow = lower_input(at, demand, at.inputs.front()->columns, {*windows.time});
  if (!declared_.now) require_time(flow, windows.time, at.place);
  const Expr all = windows_of(windows, columns_.ref(*windows.time));
  const ColumnId bounds = columns_.add(all.type.element(), "window");
  flow.steps.push_back({RowStep::Does::expand, all, at.place, bounds});
  flow.compute(windows.start, field_of(columns_.ref(bounds), 0), at.place);
  flow.compute(windows.end, field_of(columns_.ref(bounds), 1), at.place);
  if (!declared_.now) {
    flow.times[windows.end] = {std::nullopt, flow.times.at(*windows.time).trails - kTick};
    flow.retime(columns_, windows.end, at.place, kTick);
    note_bounds(windows, flow);
    flow.times[*windows.time] = {std::nullopt, longest_of(windows) - kTick};
  }
  const auto* const even = std::get_if<TimeWindows>(&windows.shape);
  if (even != nullptr && even->slide != even->size) {
    for (const ColumnSet& key : std::exchange(flow.keys, {})) {
      for (const ColumnId bound : {windows.end, windows.start})
        flow.keys.emplace_back(key).insert(bound);
    }
  }
  flow.filter(demand.filters, at.place);
  return flow;
}

Flow Planner::windowed(Flow input, const Windows* windows, ColumnList keys,
                       const std::vector<AggregateCall>& calls, const Place& place) {
  auto shape = windows != nullptr ? windows->shape : tumbling(kTick);
  if (windows != nullptr) require_time(input, windows->time, place);
  if (windows != nullptr && windows->time) input.retime(columns_, *windows->time, place);
  const Accumulation what{calls};
  input.settle(columns_, keys + what.arguments());
  if (std::holds_alternative<SessionWindows>(shape) && !windows->time) {
    // A session takes its rows one by one, and a join may have given several as one.
    input.point = add_transform(input.point, {"copies"},
                                row_maker<Row>([](const Row& row, Arena& /*arena*/, auto emit) {
                                  for (std::int64_t left = row.weight; left > 0; --left)
                                    emit(row.values, 1);
                                }));
  }
  const ColumnList results = what.results();
  const std::string name =
      new_part("windows",
               fmt::format("{} by {}", lineages(results),
                           lineages(windows != nullptr ? keys + ColumnList{windows->end} : keys)),
               {});
  const auto decode =
      row_maker([key = types_of(columns_, keys), value = types_of(columns_, results)](
                    const EncodedRow& row, Arena& arena, auto emit) {
        ByteReader in(row.value);
        const auto facts = in.raw<WindowFacts>();
        Value* const values = arena.make<Value>(key.size() + value.size() + 2);
        Value* const bounds = read_values(value, in, read_keys(key, row.key, values, arena), arena);
        bounds[0] = whole_value(1000 * facts.start.time_since_epoch().count());
        bounds[1] = whole_value(1000 * facts.end.time_since_epoch().count());
        emit(values, 1);
      });
  const KeyedInput keyed{input.point, key_picker(input.select(columns_, keys)),
                         value_picker(input.select(columns_, what.arguments()), Framing::plain)};
  const Label label{.what = "window", .name = name};
  const auto add = [&]<class Shape>(Shape& own) {
    own.options.processing_time = windows != nullptr && !windows->time;
    own.options.drop_late = !own.options.processing_time && drops_late({&input}, place);
    if constexpr (std::same_as<Shape, SessionWindows>) {
      return add_windows(keyed, label, accumulators(columns_, input, what), own, decode, {});
    } else {
      return add_windows(keyed, label, accumulators(columns_, input, what), own, decode);
    }
  };
  Flow flow{.point = noted(std::visit(add, shape), place),
            .layout = keys + results,
            .drops_late = input.drops_late,
            .refuses_late = input.refuses_late};
  if (windows == nullptr) {
    for (const auto& [id, facts] : input.times) {
      if (std::ranges::count(keys, id) > 0) flow.times[id] = facts;
    }
    flow.keys = {set_of(keys)};
    // The two bounds of a window say the same.
    for (const auto& [id, facts] : flow.times) {
      ColumnSet fewer = set_of(keys);
      if (!facts.ahead) continue;
      std::erase_if(fewer, [&, own = id](ColumnId other) {
        return other != own && flow.times.contains(other) && flow.times.at(other).ahead &&
               flow.times.at(other).names_window && flow.times.at(own).names_window;
      });
      flow.keys.push_back(fewer);
    }
    return flow;
  }
  flow.layout = flow.layout + ColumnList{windows->start, windows->end};
  flow.keys = {set_of(keys + ColumnList{windows->end}), set_of(keys + ColumnList{windows->start})};
  if (windows->time) note_bounds(*windows, flow);
  return flow;
}

}  // namespace tine::sql
