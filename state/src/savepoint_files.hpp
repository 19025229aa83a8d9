#pragma once

#include <cstdint>
#include <string>
#include "tine/detail/catalog.hpp"

namespace tine::detail {

inline constexpr std::uint8_t kSavepointVersion = 2;
inline const std::string kSavepointIndexFile = "SAVEPOINT";
/// Format 1 has all its rows in this one file, which is not compressed.
inline const std::string kSavepointRowsFile = "rows";

inline std::string savepoint_output_file(std::uint32_t slot) {
  return "output-" + std::to_string(slot);
}

/// Reads a block of rows.
class SavedBlock {
 public:
  SavedBlock(ByteReader in, const Catalog& catalog)
      : shard(read_value<Shard>(in)), state(read_value<StateId>(in)), in_(in) {
    if (shard >= catalog.shards || state >= catalog.states.size()) {
      throw_damaged("a savepoint has rows of a shard or state that its catalog lacks");
    }
  }

  bool done() const { return in_.done(); }
  /// A row's key, and its value as RocksDB holds it.
  std::pair<std::string_view, std::string_view> next() { return {in_.sized(), in_.sized()}; }

  const Shard shard;
  const StateId state;

 private:
  ByteReader in_;
};

}  // namespace tine::detail
