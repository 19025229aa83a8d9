// Migrates tables and windows, whose rows hold the states of an aggregator.
#include <algorithm>

#include "row_migrations.hpp"
#include "tine/detail/panes.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {
namespace {

/// The two parts of a stored aggregate, as schemas or as bytes.
template <class T>
struct Parts {
  T result;
  T hidden;
};

/// Works on encoded states of the job's aggregator.
class EncodedStates {
 public:
  EncodedStates(const Parts<Schema>& stored, Parts<Schema> wanted, const StateChange& change)
      : stored_(stored),
        wanted_(std::move(wanted)),
        fold_(change.wanted.fold),
        merges_(change.wanted.merges) {
    const Schema& state = hides(wanted_) ? wanted_.hidden : wanted_.result;
    // The stored working state says the most. Where that does not fit, the result may.
    if (hides(stored)) {
      const std::vector<bool> used = *change.rules.used;
      try {
        conversion_.emplace(stored.hidden, state, change.rules);
        from_hidden_ = true;
        return;
      } catch (const Error&) {
        *change.rules.used = used;
      }
    }
    try {
      conversion_.emplace(stored.result, state, change.rules);
    } catch (const Error&) {
      if (!hides(stored) && !hides(wanted_)) throw;
      throw Error("no function makes the aggregator's state, " + to_string(state) + ", from " +
                  (hides(stored) ? to_string(stored.hidden) + " or " : "") +
                  to_string(stored.result));
    }
  }

  const Parts<Schema>& stored() const { return stored_; }
  const Parts<Schema>& wanted() const { return wanted_; }

  std::string converted(const Parts<std::string_view>& stored) const {
    ByteReader in(from_hidden_ ? stored.hidden : stored.result);
    std::string state;
    conversion_->apply(in, state);
    return state;
  }

  std::string_view state_in(const Parts<std::string_view>& parts) const {
    return hides(wanted_) ? parts.hidden : parts.result;
  }

  /// Nothing if the aggregate is empty.
  std::optional<Parts<std::string>> folded(std::string_view state,
                                           std::optional<std::string_view> other = {}) {
    if (other && !merges_) refuse_to_merge("its aggregator has no merge");
    Parts<std::string> parts;
    if (!fold_(state, other, parts.result, parts.hidden)) return std::nullopt;
    return parts;
  }

 private:
  static bool hides(const Parts<Schema>& parts) {
    return parts.hidden.kind != Schema::Kind::nothing;
  }

  Parts<Schema> stored_;
  Parts<Schema> wanted_;
  decltype(PlanState::fold) fold_;
  bool merges_;
  std::optional<Conversion> conversion_;
  bool from_hidden_ = false;
};

class TableRows final : public RowMigration {
 public:
  explicit TableRows(const StateChange& change)
      : aggregates_({change.stored.value, change.stored.hidden},
                    {change.wanted.layout.children.at(0), change.wanted.layout.children.at(1)},
                    change),
        ttl_(change.wanted.ttl) {}

  bool convert(MigratedRow& row, Time now) override {
    if (!ttl_) row.due = kNotDue;
    if (ttl_) row.due = std::min(row.due, shifted(now, *ttl_));
    return write(aggregates_.folded(aggregates_.converted(split(aggregates_.stored(), row.value))),
                 row);
  }

  bool merge(MigratedRow& row, std::string_view value, Time due) override {
    row.due = std::max(row.due, due);
    const auto state_in = [&](std::string_view bytes) {
      return aggregates_.state_in(split(aggregates_.wanted(), bytes));
    };
    return write(aggregates_.folded(state_in(row.value), state_in(value)), row);
  }

 private:
  static Parts<std::string_view> split(const Parts<Schema>& schemas, std::string_view value) {
    ByteReader in(value);
    return {take_value(schemas.result, in), in.rest()};
  }

  static bool write(const std::optional<Parts<std::string>>& parts, MigratedRow& row) {
    if (parts) row.value = parts->result + parts->hidden;
    return parts.has_value();
  }

  EncodedStates aggregates_;
  std::optional<Duration> ttl_;
};

/// Reads and writes rows of panes.
class WindowRows final : public RowMigration {
  using Kind = WindowShape::Kind;

 public:
  explicit WindowRows(const StateChange& change)
      : was_(change.stored.window),
        is_(change.wanted.spec.window),
        aggregates_(
            of_pane(change.stored.value, change.stored.hidden),
            of_pane(change.wanted.layout.children.at(0), change.wanted.layout.children.at(1)),
            change) {}

  bool convert(MigratedRow& row, Time /*now*/) override {
    std::vector<MovedPane> panes;
    const std::string seen(
        read(aggregates_.stored(), row.value, [&](MovedPane pane, const auto& parts) {
          if (!move_to_new_windows(pane)) return;
          pane.state = aggregates_.converted(parts);
          panes.push_back(std::move(pane));
        }));
    return write(std::move(panes), seen, row);
  }

  bool merge(MigratedRow& row, std::string_view value, Time /*due*/) override {
    if (is_.kind == Kind::counted) refuse_to_merge("count windows cannot be merged");
    std::vector<MovedPane> panes;
    for (const std::string_view bytes : {std::string_view(row.value), value}) {
      read(aggregates_.wanted(), bytes, [&](MovedPane pane, const auto& parts) {
        pane.state = aggregates_.state_in(parts);
        panes.push_back(std::move(pane));
      });
    }
    return write(std::move(panes), {}, row);
  }

 private:
  struct MovedPane {
    Time start;
    Time end;
    std::string state;
  };

  Parts<Schema> of_pane(const Schema& value, const Schema& hidden) const {
    const PaneLayout layout(is_, value, hidden);
    return {layout.result, layout.hidden};
  }

  /// Returns what follows the panes.
  static std::string_view read(
      const Parts<Schema>& schemas, std::string_view value,
      const std::function<void(MovedPane, const Parts<std::string_view>&)>& visit) {
    Panes panes;
    const std::string_view rest = PaneLayout(schemas.result, schemas.hidden).read(value, panes);
    for (const Pane& pane : panes) visit({pane.start, pane.end}, {pane.result, pane.hidden});
    return rest;
  }

  Time last_end_by(Time time) const { return floor_to(time - is_.offset, is_.slide) + is_.offset; }

  /// A pane cannot be split, so all of it counts as of its start. False if no open window has that.
  bool move_to_new_windows(MovedPane& pane) const {
    if (was_.size == is_.size && was_.slide == is_.slide) return true;
    if (is_.kind == Kind::session) {
      pane.end += is_.size - was_.size;
      return true;
    }
    Time first_end = last_end_by(pane.start) + is_.slide;
    if (pane.end - pane.start > was_.slide) {
      // The windows that end earlier have given it already.
      first_end = std::max(first_end, last_end_by(pane.end - Duration(1)) + is_.slide);
    }
    const Time last_end = last_end_by(pane.start + is_.size);
    pane.start = last_end - is_.size;
    pane.end = first_end;
    return first_end <= last_end;
  }

  bool are_one(const MovedPane& first, const MovedPane& next) const {
    if (is_.kind == Kind::session) return next.start < first.end;
    return first.start == next.start && first.end == next.end;
  }

  bool write(std::vector<MovedPane> panes, std::string_view seen, MigratedRow& row) {
    std::ranges::stable_sort(panes, {},
                             [](const MovedPane& pane) { return std::pair(pane.start, pane.end); });
    std::string results;
    std::string hidden;
    std::uint64_t count = 0;
    Time first_end = kNotDue;
    for (auto next = panes.begin(); next != panes.end();) {
      MovedPane pane = std::move(*next++);
      auto parts = aggregates_.folded(pane.state);
      for (; next != panes.end() && are_one(pane, *next); ++next) {
        pane.end = std::max(pane.end, next->end);
        parts = parts ? aggregates_.folded(aggregates_.state_in({parts->result, parts->hidden}),
                                           next->state)
                      : aggregates_.folded(next->state);
      }
      if (!parts) continue;
      results += encoded(std::pair(pane.start, pane.end)) + parts->result;
      hidden += parts->hidden;
      first_end = std::min(first_end, pane.end);
      ++count;
    }
    row.value = (encoded(count) + results + encoded(count) + hidden).append(seen);
    row.due = is_.kind == Kind::counted ? kNotDue : shifted(first_end, is_.grace);
    return count > 0;
  }

  WindowShape was_;
  WindowShape is_;
  EncodedStates aggregates_;
};

}  // namespace

std::unique_ptr<RowMigration> table_migration(const StateChange& change) {
  return std::make_unique<TableRows>(change);
}

std::unique_ptr<RowMigration> window_migration(const StateChange& change) {
  const WindowShape& was = change.stored.window;
  const WindowShape& is = change.wanted.spec.window;
  if (was.kind != is.kind || was.processing_time != is.processing_time) {
    throw Error("windows cannot change between time, sessions and counts, nor change their clock");
  }
  if (was.calendar != is.calendar || was.offset != is.offset) {
    throw Error("windows cannot change their calendar or offset, as open ones cannot be split");
  }
  if (was.kind == WindowShape::Kind::counted && (was.size != is.size || was.slide != is.slide)) {
    throw Error("count windows cannot change their size or slide, as open ones would be partial");
  }
  return std::make_unique<WindowRows>(change);
}

}  // namespace tine::detail
