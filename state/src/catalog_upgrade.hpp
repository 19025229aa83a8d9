#pragma once

#include "tine/detail/catalog.hpp"

namespace tine::detail {

struct StateUpgrade {
  /// The stored ones in their places, and then those that start empty or are migrated into.
  std::vector<StateSpec> states;
  bool changes = false;
  /// For people.
  std::vector<std::string> notes;
};

/// Decides what becomes of each stored state. Throws, naming each one that the job cannot take
/// over.
StateUpgrade upgraded(const std::vector<StateSpec>& stored, const Catalog& wanted,
                      const Progress& progress);

}  // namespace tine::detail
