#include "catalog_upgrade.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tine/detail/conversion.hpp"
#include "tine/detail/progress.hpp"
#include "tine/detail/wording.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// The highest bit of a stored key's state id marks the index of due times.
constexpr std::size_t kMaxStates = 0x7fff;

enum class Fate { kept, migrated, dropped, fresh };

/// A state with its parts, which share its fate. The state itself is first.
struct Family {
  std::vector<StateSpec> stored;
  std::vector<StateSpec> wanted;
  Fate fate = Fate::kept;
  /// Why it cannot be kept, a line for each reason.
  std::string misfits;

  bool starts_empty() const { return fate == Fate::dropped || fate == Fate::fresh; }
};

const StateSpec* named(const std::vector<StateSpec>& states, const std::string& name) {
  const auto found = std::ranges::find_if(
      states, [&](const StateSpec& state) { return state.name == name && !state.retired; });
  return found == states.end() ? nullptr : &*found;
}

std::string differences(const StateSpec& stored, const StateSpec& wanted) {
  std::string text;
  const auto note = [&](std::string_view what, const std::string& was, const std::string& is) {
    text +=
        fmt::format("\n  state \"{}\": its {} was {} and is now {}", stored.name, what, was, is);
  };
  const auto compare = [&](std::string_view what, const std::string& was, const std::string& is) {
    if (was != is) note(what, was, is);
  };
  const auto fit = [&](std::string_view what, const Schema& was, const Schema& is,
                       const std::string& misfit) {
    if (misfit.empty()) return;
    note(what, to_string(was), to_string(is));
    if (!misfit.ends_with(fmt::format("it was {} and is now {}", to_string(was), to_string(is)))) {
      text += ": " + misfit;
    }
  };
  const auto inputs = [](const StateSpec& state) {
    return state.derived_from.empty() ? "a stream"
                                      : fmt::to_string(fmt::join(state.derived_from, " and "));
  };
  compare("kind", stored.kind, wanted.kind);
  compare("definition", stored.definition, wanted.definition);
  compare("input", inputs(stored), inputs(wanted));
  fit("key", stored.key, wanted.key, key_misfit(stored.key, wanted.key));
  fit("value", stored.value, wanted.value, value_misfit(stored.value, wanted.value));
  fit("working state", stored.hidden, wanted.hidden, value_misfit(stored.hidden, wanted.hidden));
  compare("shard prefix", std::to_string(stored.shard_fields), std::to_string(wanted.shard_fields));
  return text;
}

/// `StateSpec::value` and `hidden` have the latest enumerators, and rows need none to be converted.
void clear_enumerators(Schema& schema) {
  schema.enumerators.clear();
  std::ranges::for_each(schema.children, clear_enumerators);
}

Schema layout_of(const StateSpec& state) {
  Schema layout = state.layouts.empty()
                      ? Schema{.kind = Schema::Kind::tuple, .children = {state.value, state.hidden}}
                      : state.layouts.back();
  clear_enumerators(layout);
  return layout;
}

class Upgrader {
 public:
  Upgrader(const std::vector<StateSpec>& stored, const Catalog& wanted, const Progress& progress)
      : stored_(stored), wanted_(wanted), progress_(progress) {
    for (const StateSpec& state : stored) {
      if (!state.retired) join(families_[std::string(state.owner())].stored, state);
    }
    for (const StateSpec& state : wanted.states) {
      join(families_[std::string(state.owner())].wanted, state);
    }
  }

  StateUpgrade run() {
    for (auto& [name, family] : families_) judge(name, family);
    while (drop_related()) {
    }
    for (auto& [name, family] : families_) check_inputs(name, family);
    refuse_misfits();
    return applied();
  }

 private:
  static void join(std::vector<StateSpec>& family, const StateSpec& state) {
    family.insert(state.name == state.owner() ? family.begin() : family.end(), state);
  }

  /// A flag holds until the version of the job that it was first given for has committed.
  bool is_spent(const std::string& value) const {
    const auto given = progress_.spent_flags.find(kDropStateFlag + value);
    return given != progress_.spent_flags.end() && given->second <= progress_.catalog.version;
  }

  bool may_drop(const std::string& name) const {
    return std::ranges::any_of(wanted_.orders.drops, [&](const std::string& value) {
      return name_in(value) == name && !is_spent(value);
    });
  }

  void judge(const std::string& name, Family& family) const {
    if (family.stored.empty()) {
      family.fate = Fate::fresh;
    } else if (family.wanted.empty()) {
      family.misfits = fmt::format("\n  state \"{}\" is gone from the job", name);
    } else {
      for (const StateSpec& was : family.stored) {
        const StateSpec* const is = named(family.wanted, was.name);
        if (is != nullptr && !was.follows_owner()) family.misfits += differences(was, *is);
      }
      try_migration(name, family);
    }
    const bool is_refilled =
        !family.stored.empty() && std::ranges::count(wanted_.orders.fills, name) > 0;
    if ((is_refilled || !family.misfits.empty()) && may_drop(name)) drop(family);
  }

  void try_migration(const std::string& name, Family& family) const {
    const std::vector<std::string>& declared = family.wanted.front().migrations;
    if (declared.empty()) return;
    if (std::ranges::count(family.stored.front().migrations, declared.front()) > 0) {
      if (family.misfits.empty()) return;
      family.misfits += fmt::format(
          "\n  state \"{}\" has had the migration \"{}\" already, so another needs a new label",
          name, declared.front());
      return;
    }
    try {
      wanted_.orders.check_migration(family.stored);
      family.misfits.clear();
      family.fate = Fate::migrated;
    } catch (const Error& misfit) {
      family.misfits += fmt::format("\n  state \"{}\": the migration \"{}\" does not fit: {}", name,
                                    declared.front(), misfit.what());
    }
  }

  static void drop(Family& family) {
    family.fate = Fate::dropped;
    family.misfits.clear();
  }

  static std::span<const std::string> inputs_of(const Family& family) {
    if (family.wanted.empty()) return {};
    return family.wanted.front().derived_from;
  }

  /// A table and those derived from it can only start empty together, so the flag then also drops
  /// one that fits. Returns whether it dropped any.
  bool drop_related() {
    bool dropped = false;
    const auto follow = [&](const std::string& name, const Family& other) {
      Family& family = families_.at(name);
      if (!other.starts_empty() || family.starts_empty() || !may_drop(name)) return;
      drop(family);
      dropped = true;
    };
    for (const auto& [name, family] : families_) {
      for (const std::string& input : inputs_of(family)) {
        follow(name, families_.at(input));
        follow(input, family);
      }
    }
    return dropped;
  }

  void check_inputs(const std::string& name, Family& family) {
    for (const std::string& input : inputs_of(family)) {
      Family& from = families_.at(input);
      if (family.starts_empty() && !from.starts_empty()) {
        if (from.wanted.front().is_table()) continue;  // It is filled from those rows.
        from.misfits +=
            fmt::format("\n  state \"{}\" is new, and would lack the rows that \"{}\" already has",
                        name, input);
      } else if (from.starts_empty() && !family.starts_empty()) {
        family.misfits += fmt::format(
            "\n  state \"{}\" is made of the rows of \"{}\", which starts empty", name, input);
      } else if (from.fate == Fate::migrated && family.fate == Fate::kept) {
        family.misfits += fmt::format(
            "\n  state \"{}\" is made of the rows of \"{}\", so it must be migrated with it", name,
            input);
      }
    }
  }

  void refuse_misfits() const {
    std::string misfits;
    std::string flags;
    std::string fills;
    for (const auto& [name, family] : families_) {
      if (family.misfits.empty()) continue;
      misfits += family.misfits;
      flags += " " + unspent(progress_, kDropStateFlag + name);
      if (std::ranges::count(wanted_.orders.drops, name, name_in) > 0) {
        misfits += fmt::format("\n  the --drop-state {} here was for an earlier version", name);
      }
      if (!family.wanted.empty()) fills += " --fill " + name;
    }
    if (misfits.empty()) return;
    throw Error(fmt::format(
        "the job no longer fits the stored state:{}\nUndo the change{}. Or, to delete those "
        "rows, add{}{}",
        misfits, fills.empty() ? "" : worded(", or carry the rows over with topology.migrate", ""),
        flags,
        fills.empty() ? ""
                      : "\nTo compute them again from all the input, add" + fills +
                            " as well. The sinks after them then get their output again"));
  }

  /// With the job's schemas, and a new version of its rows if their fields have changed.
  static StateSpec kept(const StateSpec& was, StateSpec is) {
    const Schema layout = layout_of(is);
    is.layouts = was.layouts;
    if (to_string(layout) != to_string(layout_of(was))) {
      if (is.layouts.empty()) is.layouts.push_back(layout_of(was));
      is.layouts.push_back(layout);
    }
    is.migrations = was.migrations;
    is.migrates_from = was.migrates_from;
    return is;
  }

  StateUpgrade applied() const {
    StateUpgrade upgrade{stored_};
    for (StateSpec& state : upgrade.states) {
      if (state.retired) continue;
      const Family& family = families_.at(std::string(state.owner()));
      const StateSpec* const is = named(family.wanted, state.name);
      if (family.fate != Fate::kept || is == nullptr) {
        state.retired = state.internal = true;
        continue;
      }
      const std::uint32_t version = state.version();
      state = kept(state, *is);
      if (state.version() == version) continue;
      upgrade.notes.push_back(
          fmt::format("state \"{}\" has other fields; new ones take their defaults", state.name));
    }
    upgrade.changes = encoded(upgrade.states) != encoded(stored_);
    for (StateSpec& state : upgrade.states) state.migrates_from.reset();

    for (StateSpec state : wanted_.states) {
      if (named(upgrade.states, state.name) != nullptr) continue;
      state.layouts = {layout_of(state)};
      const StateSpec* const was = named(stored_, state.name);
      if (was != nullptr && families_.at(std::string(state.owner())).fate == Fate::migrated) {
        state.migrates_from = static_cast<StateId>(was - stored_.data());
        state.migrations.insert(state.migrations.begin(), was->migrations.begin(),
                                was->migrations.end());
      }
      upgrade.states.push_back(std::move(state));
      upgrade.changes = true;
    }
    if (upgrade.states.size() >= kMaxStates) throw Error("the job has too many states");
    for (const auto& [name, family] : families_) {
      if (family.fate == Fate::kept) continue;
      upgrade.notes.push_back(fmt::format("state \"{}\" {}", name, fate_in_words(family)));
    }
    // A flag that has done its work is harmless, so that a restart may repeat it.
    for (const std::string& value : wanted_.orders.drops) {
      const std::string name = name_in(value);
      const auto family = families_.find(name);
      if (family != families_.end() && family->second.fate == Fate::dropped) continue;
      upgrade.notes.push_back(fmt::format("--drop-state {} does nothing, since {}", name,
                                          named(stored_, name) != nullptr
                                              ? "the job can keep that state"
                                              : "no such state is stored"));
    }
    return upgrade;
  }

  static std::string fate_in_words(const Family& family) {
    if (family.fate == Fate::fresh) return "is new";
    if (family.fate == Fate::migrated) {
      return fmt::format("gets the migration \"{}\"", family.wanted.front().migrations.front());
    }
    return family.wanted.empty() ? "is dropped" : "is dropped, and starts empty";
  }

  const std::vector<StateSpec>& stored_;
  const Catalog& wanted_;
  const Progress& progress_;
  std::map<std::string, Family> families_;
};

}  // namespace

StateUpgrade upgraded(const std::vector<StateSpec>& stored, const Catalog& wanted,
                      const Progress& progress) {
  return Upgrader(stored, wanted, progress).run();
}

}  // namespace tine::detail
