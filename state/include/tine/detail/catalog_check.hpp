#pragma once

#include "tine/detail/catalog.hpp"

namespace tine::detail {

/// For a catalog that was read: throws StorageFailure unless its numbers are safe to divide by and
/// to index with.
inline void check_catalog(const Catalog& catalog) {
  if (catalog.shards == 0 || catalog.shards > kMaxShards) {
    throw_damaged("a catalog has an impossible number of shards");
  }
  for (const StateSpec& state : catalog.states) {
    if (state.migrates_from && *state.migrates_from >= catalog.states.size()) {
      throw_damaged("a catalog's migration names no state");
    }
  }
}

}  // namespace tine::detail
