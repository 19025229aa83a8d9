#pragma once

#include "tine/detail/changes.hpp"
#include "tine/detail/conversion.hpp"

namespace tine::detail {

/// Brings rows that an earlier version of the job wrote up to the catalog's schemas, as they are
/// read. Each version is converted to the next, so a field keeps the default that it was added
/// with.
class RowVersions {
 public:
  explicit RowVersions(const Catalog& catalog);

  /// If it must be converted, its value is then in `scratch`.
  StoredRow newest(StateId state, const Change& stored, std::string& scratch) const {
    if (stored.version == states_[state].version) return stored.row;
    return converted(states_[state], stored, scratch);
  }

 private:
  struct State {
    std::uint32_t version = 1;
    /// Set if it is tagged.
    std::optional<Schema> key;
    /// For each earlier version, a conversion to the next: by tag, or just one.
    std::vector<std::vector<Conversion>> steps;
  };

  static StoredRow converted(const State& state, const Change& stored, std::string& scratch);

  std::vector<State> states_;
};

}  // namespace tine::detail
