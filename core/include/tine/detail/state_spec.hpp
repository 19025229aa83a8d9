#pragma once

#include <cstdint>
#include <string>

#include "tine/detail/schema.hpp"

namespace tine::detail {

/// What a job declares about one keyed set of rows, and what the catalog keeps of it.
struct StateSpec {
  std::string name;
  /// The operator that writes it, such as "aggregate" or "window".
  std::string kind;
  /// The aggregator, window and whatever else gives the rows their meaning.
  std::string definition;
  Schema key;
  /// What queries show. It is at the front of a row's value.
  Schema value;
  /// The operator's own bytes, which follow it.
  Schema hidden;
  /// How many leading fields of the key choose its shard; 0 for the whole key.
  std::uint32_t shard_fields = 0;
  /// An operator's bookkeeping, which is not offered to queries.
  bool internal = false;
  /// The tables whose every change it must have seen.
  std::vector<std::string> derived_from;

  BOOST_DESCRIBE_CLASS(StateSpec, (),
                       (name, kind, definition, key, value, hidden, shard_fields, internal,
                        derived_from),
                       (), ())
};

}  // namespace tine::detail
