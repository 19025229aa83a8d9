// Fits a job's migration functions to a stored state and its parts.
#include "tine/migration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "row_migrations.hpp"
#include "tine/detail/agenda.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/topology.hpp"

namespace tine {
namespace detail {
namespace {

using Rows = std::unique_ptr<RowMigration>;

/// Rows of processors and joins, which cannot be merged.
class Unmergeable : public RowMigration {
 public:
  bool merge(MigratedRow& /*row*/, std::string_view /*value*/, Time /*due*/) final {
    refuse_to_merge("only aggregates can be merged");
  }
};

/// Spilled rows come as a part of their key's own, and a backlog is empty.
class DroppedRows final : public Unmergeable {
 public:
  bool convert(MigratedRow& /*row*/, Time /*now*/) override { return false; }
};

/// For rows that belong to their shard.
class KeptRows final : public Unmergeable {
 public:
  bool convert(MigratedRow& /*row*/, Time /*now*/) override { return true; }
};

/// Rows that are just a value: a processor's objects and entries, a mirror's, and their like.
class PlainRows final : public Unmergeable {
 public:
  explicit PlainRows(const StateChange& change)
      : value_(change.stored.value, change.wanted.layout.children.at(0), change.rules),
        hidden_(change.stored.hidden, change.wanted.layout.children.at(1), {.discards = true}) {}

  bool convert(MigratedRow& row, Time /*now*/) override {
    const std::string stored = std::exchange(row.value, {});
    ByteReader in(stored);
    value_.apply(in, row.value);
    hidden_.apply(in, row.value);
    return true;
  }

 private:
  Conversion value_;
  Conversion hidden_;
};

void convert_value(const Conversion& conversion, MigratedRow& row) {
  const std::string stored = std::exchange(row.value, {});
  ByteReader in(stored);
  conversion.apply(in, row.value);
}

class AgendaRows final : public Unmergeable {
 public:
  AgendaRows(const StateChange& change, bool expires)
      : key_(change.wanted.spec.key), expires_(expires) {
    const Schema& was = change.stored.hidden.children.at(0);
    const Schema& is = change.wanted.layout.children.at(1).children.at(0);
    if (!holds_records(was)) return;
    if (!holds_records(is)) throw Error("a processor cannot give up event_time_order");
    records_.emplace(was, is, change.rules);
  }

  bool convert(MigratedRow& row, Time /*now*/) override {
    ByteReader key(row.key);
    skip_key(key_, key);
    const auto kind = static_cast<Agenda::Kind>(key.byte());
    if (kind == Agenda::Kind::record && records_) convert_value(*records_, row);
    return kind != Agenda::Kind::expiry || expires_;
  }

 private:
  static bool holds_records(const Schema& row) {
    return row.children.back().kind != Schema::Kind::nothing;
  }

  Schema key_;
  bool expires_;
  std::optional<Conversion> records_;
};

class JoinRows final : public Unmergeable {
 public:
  explicit JoinRows(const StateChange& change)
      : key_(change.wanted.spec.key), kept_for_(change.wanted.kept_for) {
    if (!change.stored.notes_matches && change.wanted.spec.notes_matches) {
      throw Error("an inner join does not note which records have matched, as an outer one must");
    }
    for (std::size_t side = 0; side < 2; ++side) {
      sides_.emplace_back(change.stored.hidden.children.at(side),
                          change.wanted.layout.children.at(1).children.at(side), change.rules);
    }
  }

  bool convert(MigratedRow& row, Time /*now*/) override {
    ByteReader key(row.key);
    skip_key(key_, key);
    const std::size_t side = key.byte();
    row.due = decoded_key<Time>(key.rest()) + kept_for_.at(side) + Duration(1);
    convert_value(sides_.at(side), row);
    return true;
  }

 private:
  Schema key_;
  std::vector<Duration> kept_for_;
  std::vector<Conversion> sides_;
};

/// Converts a row's key, and then has `values` convert the rest.
class Rekeyed final : public RowMigration {
 public:
  /// Unless `whole`, the user's key is only the front of a row's.
  Rekeyed(Rows values, std::optional<KeyFunction> function, bool whole)
      : values_(std::move(values)), function_(std::move(function)), whole_(whole) {}

  bool convert(MigratedRow& row, Time now) override {
    if (function_) {
      ByteReader in(row.key);
      std::string prefix;
      if (!function_->call(in, whole_, row.placed_by.emplace(), prefix)) return false;
      row.key = whole_ ? *row.placed_by : prefix.append(in.rest());
    } else if (whole_) {
      row.placed_by = row.key;  // Its shard_fields may have changed.
    }
    return values_->convert(row, now);
  }

  bool merge(MigratedRow& row, std::string_view value, Time due) override {
    return values_->merge(row, value, due);
  }

 private:
  Rows values_;
  std::optional<KeyFunction> function_;
  bool whole_;
};

const PlanState* planned(const Plan& plan, const std::string& name) {
  const auto found = std::ranges::find_if(
      plan.states, [&](const PlanState& state) { return state.spec.name == name; });
  return found == plan.states.end() ? nullptr : &*found;
}

class Rules final : public MigrationRules {
 public:
  std::vector<Rows> prepare(const std::vector<StateSpec>& stored, const Plan& plan) const override {
    const PlanState& owner = *planned(plan, stored.front().name);
    check_owner(stored.front(), owner.spec);
    if (planned(plan, owner.spec.name + "/links") != nullptr) check_sides(owner.spec, plan);
    std::vector<bool> used(functions.values.size());
    std::vector<Rows> parts;
    for (const StateSpec& part : stored) {
      const PlanState* const wanted = planned(plan, part.name);
      parts.push_back(wanted == nullptr
                          ? nullptr
                          : of_part({part, *wanted, {true, functions.values, &used}}, owner));
    }
    for (std::size_t at = 0; at < used.size(); ++at) {
      if (used[at]) continue;
      throw Error(fmt::format("nowhere does the state go from {} to {}, as a value function does",
                              to_string(functions.values[at].from),
                              to_string(functions.values[at].to)));
    }
    return parts;
  }

  MigrationFunctions functions;

 private:
  void check_owner(const StateSpec& was, const StateSpec& is) const {
    if (was.kind != is.kind) {
      throw Error(fmt::format("the rows of a {} cannot become those of a {}", was.kind, is.kind));
    }
    if (was.derived_from != is.derived_from) throw Error("it cannot change a table's input");
    if (was.has_event_time != is.has_event_time) {
      throw Error(fmt::format("a {} cannot gain or lose event time", is.kind));
    }
    if (!functions.key) {
      if (key_misfit(was.key, is.key).empty()) return;
      throw Error(fmt::format("it needs a key function from {} to {}", to_string(was.key),
                              to_string(is.key)));
    }
    const KeyFunction& key = *functions.key;
    const std::string taken = key_misfit(was.key, key.from);
    const std::string given = key_misfit(key.to, is.key);
    if (taken.empty() && given.empty()) return;
    throw Error(fmt::format("its key function must go from {} to {}, not from {} to {}",
                            to_string(was.key), to_string(is.key), to_string(key.from),
                            to_string(key.to)));
  }

  /// The index of a join_on has the keys of both sides.
  static void check_sides(const StateSpec& join, const Plan& plan) {
    for (const PlanMigration& other : plan.migrations) {
      if (std::ranges::count(join.derived_from, other.state) == 0) continue;
      if (!static_cast<const Rules&>(*other.rules).functions.key) continue;
      throw Error(fmt::format("a join_on cannot follow the key function of \"{}\"", other.state));
    }
  }

  Rows of_part(const StateChange& change, const PlanState& owner) const {
    const StateSpec& was = change.stored;
    const StateSpec& is = change.wanted.spec;
    const auto keyed = [&](Rows values, bool whole) {
      return std::make_unique<Rekeyed>(std::move(values), functions.key, whole);
    };
    if (is.follows_owner()) return std::make_unique<DroppedRows>();
    if (is.kind == "window") return keyed(window_migration(change), true);
    if (is.kind == "truncates") return std::make_unique<KeptRows>();
    constexpr std::array kPlainKinds{"processor",    "bolt",       "mirror",
                                     "deleted keys", "as-of join", "deduplication"};
    if (std::ranges::count(kPlainKinds, is.kind) > 0)
      return keyed(std::make_unique<PlainRows>(change), true);
    if (is.kind == "interval join") return keyed(std::make_unique<JoinRows>(change), false);
    if (is.kind == "agenda")
      return keyed(std::make_unique<AgendaRows>(change, owner.expires), false);
    if (is.kind == "table" && &change.wanted == &owner) return keyed(table_migration(change), true);
    if (is.kind == "table") {
      if (functions.key || !key_misfit(was.key, is.key).empty()) {
        throw Error("it cannot change the keys of a join_on");
      }
      return table_migration(change);
    }
    if (const auto misfit = key_misfit(was.key.children.at(1), is.key.children.at(1));
        !misfit.empty()) {
      throw Error(fmt::format("it cannot change the keys of the Map {}: {}", is.name, misfit));
    }
    return keyed(std::make_unique<PlainRows>(change), false);
  }
};

}  // namespace

void refuse_to_merge(std::string_view why) {
  throw Error(fmt::format("two stored keys become this one, and {}", why));
}

}  // namespace detail

void Migration::set_key(detail::KeyFunction function) const {
  if (functions_->key) throw Error("a migration has two key functions; make them one");
  functions_->key = std::move(function);
}

Migration Topology::migrate(const std::string& state, const std::string& label) {
  const auto rules = std::make_shared<detail::Rules>();
  plan_.add_migration({state, label, rules});
  return detail::Access::make<Migration>(&rules->functions);
}

}  // namespace tine
