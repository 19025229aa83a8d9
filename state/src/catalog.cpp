#include "tine/detail/catalog.hpp"
#include "tine/detail/schema_walk.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "catalog_upgrade.hpp"
#include "tine/detail/progress.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// Whether the ids that `tentative` gave out mean the same in `states`.
bool keeps_ids(const std::vector<StateSpec>& tentative, const std::vector<StateSpec>& states) {
  return std::ranges::equal(tentative, states, [](const StateSpec& left, const StateSpec& right) {
    return left.name == right.name && left.migrates_from == right.migrates_from;
  });
}

}  // namespace

StateId Catalog::state(std::string_view name) const {
  std::string names;
  for (std::size_t id = 0; id < states.size(); ++id) {
    if (states[id].name == name && !states[id].retired) return static_cast<StateId>(id);
    if (!states[id].internal) names += (names.empty() ? "" : ", ") + states[id].name;
  }
  throw Error(fmt::format("job \"{}\" has no state \"{}\"; its states are: {}", job, name,
                          names.empty() ? "none" : names));
}

Shard Catalog::shard_of(StateId state, std::string_view key) const {
  const StateSpec& spec = states.at(state);
  if (spec.tasks > 0)
    return shard_of_task(shard_of_hash(stable_hash(key), spec.tasks), spec.tasks, shards);
  return shard_of_hash(stable_hash(key_prefix(spec.key, spec.shard_fields, key)), shards);
}

bool Catalog::replaces(const std::string& other) const {
  return std::ranges::any_of(rewinds, [&](const auto& rewind) { return rewind.second == other; });
}

bool is_tentative(const Catalog& catalog, const Progress& progress) {
  return catalog.before && progress.catalog.version < catalog.version;
}

Catalog in_force(Catalog stored, const Progress& progress) {
  if (!is_tentative(stored, progress)) return stored;
  // A migration may have left rows under the ids that the upgrade gave out.
  for (StateSpec& state : stored.states) state.retired = state.internal = true;
  std::ranges::move(*stored.before, stored.states.begin());
  stored.before.reset();
  stored.version = progress.catalog.version;
  return stored;
}

bool is_migrating(const Catalog& catalog, const Progress& progress) {
  return is_tentative(catalog, progress) &&
         std::ranges::any_of(catalog.states, [](const StateSpec& state) {
           return state.migrates_from.has_value();
         });
}

std::string first_uuid(const std::string& wanted) {
  return wanted.empty() ? to_string(boost::uuids::random_generator()()) : wanted;
}

std::uint64_t new_birth() { return stable_hash(first_uuid("")); }

Catalog first_catalog(const Catalog& wanted) {
  return {.job = wanted.job,
          .uuid = first_uuid(wanted.uuid),
          .shards = wanted.shards != 0 ? wanted.shards : kDefaultShards,
          .birth = new_birth()};
}

Catalog reconciled(Catalog stored, const Catalog& wanted, const Progress& progress,
                   std::vector<std::string>* notes) {
  if (stored.job != wanted.job) {
    throw Error(fmt::format("it belongs to job \"{}\", not \"{}\"; give each job its own --data",
                            stored.job, wanted.job));
  }
  if (wanted.shards != 0 && wanted.shards != stored.shards) {
    throw Error(fmt::format("its first run fixed the shards at {}; leave out --shards {}",
                            stored.shards, wanted.shards));
  }
  if (!wanted.uuid.empty() && wanted.uuid != stored.uuid) {
    throw Error(
        fmt::format("its first run fixed the UUID at {}. To keep that job, leave out --uuid; "
                    "`check` then prints its topics. To use {}, start over with an empty --data, "
                    "and in a cluster a new path and --snapshots",
                    stored.uuid, wanted.uuid));
  }
  for (const std::string& sink : wanted.sinks) {
    if (std::ranges::count(stored.sinks, sink) == 0) stored.sinks.push_back(sink);
  }

  // Every process of the job that made the upgrade must come to the same ids.
  std::optional<StateUpgrade> upgrade;
  if (is_tentative(stored, progress)) {
    upgrade = upgraded(*stored.before, wanted, progress);
    if (upgrade->changes && keeps_ids(stored.states, upgrade->states)) {
      stored.states = std::move(upgrade->states);
      if (notes != nullptr) *notes = std::move(upgrade->notes);
      return stored;
    }
    stored = in_force(std::move(stored), progress);
  }

  upgrade = upgraded(stored.states, wanted, progress);
  const bool has_run = !stored.states.empty() || !progress.watermarks.empty();
  if (has_run && notes != nullptr) *notes = std::move(upgrade->notes);
  if (!upgrade->changes) return stored;
  if (has_run) {
    ++stored.version;
    stored.before = std::move(stored.states);
  }
  stored.states = std::move(upgrade->states);
  return stored;
}

}  // namespace tine::detail
