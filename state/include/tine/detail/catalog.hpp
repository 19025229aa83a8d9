#pragma once

#include <string>
#include <vector>

#include "tine/detail/shard.hpp"
#include "tine/detail/state_spec.hpp"

namespace tine::detail {

/// A state's index in the catalog, which its stored keys carry.
using StateId = std::uint16_t;

/// What a data directory holds. States and sinks are only ever appended.
struct Catalog {
  std::string job;
  std::string uuid;
  std::uint32_t shards = kDefaultShards;
  std::vector<StateSpec> states;
  std::vector<std::string> sinks;

  /// Throws, naming the states that there are, if there is none of that name.
  StateId state(std::string_view name) const;

  Shard shard_of(StateId state, std::string_view key) const;

  BOOST_DESCRIBE_CLASS(Catalog, (), (job, uuid, shards, states, sinks), (), ())
};

/// `stored` with what `wanted` adds. Throws, naming each difference, if they do not fit.
/// `wanted.shards` may be 0 for whatever is stored.
Catalog reconciled(Catalog stored, const Catalog& wanted);

}  // namespace tine::detail
