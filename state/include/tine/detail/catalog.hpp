#pragma once

#include <functional>
#include <string>
#include <vector>

#include <map>
#include "tine/detail/shard.hpp"
#include "tine/detail/state_spec.hpp"

namespace tine::detail {

struct Progress;

/// What a job says about stored states that no longer fit it.
struct UpgradeOrders {
  /// The values of --drop-state.
  std::vector<std::string> drops;
  /// Throws tine::Error unless the job's migration can turn a stored state, or a part of one, into
  /// its own. It is given the state and all of its parts.
  std::function<void(const std::vector<StateSpec>& stored)> check_migration;
  /// The values of --fill. A state that both flags name is dropped even if it fits.
  std::vector<std::string> fills;
};

}  // namespace tine::detail

/// They belong to one run, so nothing of them is stored.
template <>
struct tine::Codec<tine::detail::UpgradeOrders> {
  static constexpr std::string_view name = "upgrade orders";
  static void encode(const detail::UpgradeOrders& /*orders*/, std::string& /*out*/) {}
  static detail::UpgradeOrders decode(std::string_view /*bytes*/) { return {}; }
};

namespace tine::detail {

/// What a data directory holds. States and sinks are only ever appended.
struct Catalog {
  std::string job;
  std::string uuid;
  std::uint32_t shards = kDefaultShards;
  std::vector<StateSpec> states;
  std::vector<std::string> sinks;
  /// The UUID and txid of each savepoint that the job descends from, the latest last.
  std::vector<std::pair<std::string, std::uint64_t>> ancestors;
  /// Rises when the states change. It holds only once the ledger has it, from the job's first
  /// commit on. Until then no row of `before` has changed, and the job before can take over.
  std::uint32_t version = 0;
  /// The states of the version before.
  std::optional<std::vector<StateSpec>> before;
  /// Only in the catalog that a job wants.
  UpgradeOrders orders;
  /// Random, so that two jobs with one --uuid differ. It is 0 for a job that Tine 0.1 began.
  std::uint64_t birth = 0;
  /// By each value of --rewind that has had its turn, the UUID of the job that it replaced.
  std::map<std::string, std::string> rewinds;

  /// Throws, naming the states that there are, if there is none of that name.
  StateId state(std::string_view name) const;

  Shard shard_of(StateId state, std::string_view key) const;

  /// Whether a rewind has put this job in the place of the one with that UUID.
  bool replaces(const std::string& other) const;

  static constexpr std::size_t kMembersInFormat1 = 9;
  BOOST_DESCRIBE_CLASS(Catalog, (),
                       (job, uuid, shards, states, sinks, ancestors, version, before, orders, birth,
                        rewinds),
                       (), ())
};

/// `wanted`, or a random one if that is empty.
std::string first_uuid(const std::string& wanted);
std::uint64_t new_birth();
/// What a first run stores before it has any state.
Catalog first_catalog(const Catalog& wanted);

/// `stored`, whose ledger is at `progress`, with what `wanted` changes. Throws, naming each
/// difference, if they do not fit. `wanted.shards` and `wanted.uuid` may be unset. `notes` gets a
/// line for each change.
Catalog reconciled(Catalog stored, const Catalog& wanted, const Progress& progress,
                   std::vector<std::string>* notes = nullptr);

/// Whether the catalog has an upgrade that the ledger lacks. Its `before` is then set.
bool is_tentative(const Catalog& catalog, const Progress& progress);

/// `stored` without an upgrade that the ledger lacks.
Catalog in_force(Catalog stored, const Progress& progress);

/// Whether some states are not yet fit to be read, since a migration has not taken effect.
bool is_migrating(const Catalog& catalog, const Progress& progress);

}  // namespace tine::detail
