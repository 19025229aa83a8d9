#include "tine/detail/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// The highest bit of a stored key's state id marks the index of due times.
constexpr std::size_t kMaxStates = 0x7fff;

std::string differences(const StateSpec& stored, const StateSpec& wanted) {
  std::string text;
  const auto compare = [&](std::string_view what, const std::string& was, const std::string& is) {
    if (was == is) return;
    text +=
        fmt::format("\n  state \"{}\": its {} was {} and is now {}", stored.name, what, was, is);
  };
  compare("kind", stored.kind, wanted.kind);
  compare("definition", stored.definition, wanted.definition);
  compare("key", to_string(stored.key), to_string(wanted.key));
  compare("value", to_string(stored.value), to_string(wanted.value));
  compare("working state", to_string(stored.hidden), to_string(wanted.hidden));
  compare("shard prefix", std::to_string(stored.shard_fields), std::to_string(wanted.shard_fields));
  return text;
}

}  // namespace

StateId Catalog::state(std::string_view name) const {
  std::string names;
  for (std::size_t id = 0; id < states.size(); ++id) {
    if (states[id].name == name) return static_cast<StateId>(id);
    if (!states[id].internal) names += (names.empty() ? "" : ", ") + states[id].name;
  }
  throw Error(fmt::format("job \"{}\" has no state \"{}\"; its states are: {}", job, name,
                          names.empty() ? "none" : names));
}

Shard Catalog::shard_of(StateId state, std::string_view key) const {
  const StateSpec& spec = states.at(state);
  return shard_of_hash(stable_hash(key_prefix(spec.key, spec.shard_fields, key)), shards);
}

Catalog reconciled(Catalog stored, const Catalog& wanted) {
  if (stored.job != wanted.job) {
    throw Error(fmt::format("it belongs to job \"{}\", not \"{}\"; give each job its own --data",
                            stored.job, wanted.job));
  }
  if (wanted.shards != 0 && wanted.shards != stored.shards) {
    throw Error(fmt::format("its first run fixed the shards at {}; leave out --shards {}",
                            stored.shards, wanted.shards));
  }
  std::string changed;
  for (StateSpec& was : stored.states) {
    const auto is = std::ranges::find(wanted.states, was.name, &StateSpec::name);
    if (is == wanted.states.end()) {
      if (!was.internal) changed += fmt::format("\n  state \"{}\" is gone from the job", was.name);
    } else {
      changed += differences(was, *is);
      was = *is;  // Enumerators may have been added.
    }
  }
  const auto is_stored = [&](const std::string& name) {
    return std::ranges::count(stored.states, name, &StateSpec::name) > 0;
  };
  for (const StateSpec& state : wanted.states) {
    const auto input = std::ranges::find_if(state.derived_from, is_stored);
    if (is_stored(state.name) || input == state.derived_from.end()) continue;
    changed +=
        fmt::format("\n  state \"{}\" is new, and would lack the rows that \"{}\" already has",
                    state.name, *input);
  }
  if (!changed.empty()) {
    throw Error(fmt::format(
        "the job no longer fits the stored state:{}\nUndo the change, or start over with a new "
        "--data directory",
        changed));
  }
  for (const StateSpec& state : wanted.states) {
    if (!is_stored(state.name)) stored.states.push_back(state);
  }
  if (stored.states.size() >= kMaxStates) throw Error("the job has too many states");
  for (const std::string& sink : wanted.sinks) {
    if (std::ranges::count(stored.sinks, sink) == 0) stored.sinks.push_back(sink);
  }
  return stored;
}

}  // namespace tine::detail
