#pragma once

#include "spilled_rows.hpp"

namespace tine::detail {

/// The value of a key's mark.
struct TallyMark {
  /// Entries of an earlier life of the key may still be waiting to be erased.
  std::uint64_t generation = 0;
  /// By TallyFinder::path, for each tally that is spilled: how many entries it has.
  std::map<std::string, std::int64_t> sizes;

  BOOST_DESCRIBE_CLASS(TallyMark, (), (generation, sizes), (), ())
};

/// An entry's key goes on with the generation, the tally's path as a prefix, and the value.
inline constexpr char kTallyEntryTag = 1;
/// The key goes on with a generation whose entries are to be erased. The row is always due.
inline constexpr char kTallyGarbageTag = 2;

std::string tally_entries_prefix(std::string key_prefix, std::uint64_t generation);

/// Keeps a table's large tallies as a row for each distinct value.
class Tallies {
 public:
  Tallies(Operator& owner, std::size_t state, const Schema& key)
      : owner_(owner), spilled_(owner.context(), state, key) {}

  /// Before the state in `slot` is stored: moves what its large tallies have gained or lost to
  /// their rows, and leaves their stubs.
  void spill(const Row& row, Accumulators& states, std::uint32_t slot);
  /// The key's row is going.
  void drop(const Row& row);
  /// Erases some entries of dropped keys.
  void sweep();

  static std::vector<Schema> schemas();

 private:
  /// Returns by how much the number of entries has grown.
  std::int64_t add_to_rows(const Tally& changes, const std::string& prefix, Shard shard);

  Operator& owner_;
  SpilledRows spilled_;
};

}  // namespace tine::detail
