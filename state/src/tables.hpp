#pragma once

#include <set>

#include "catalog_rows.hpp"
#include "database.hpp"
#include "tine/detail/changes.hpp"

// The layout of the `tables` column family. Numbers in keys are big-endian.
//   a row:       shard (2), state (2), key            -> schema version, optional due time, value
//   a due time:  shard (2), state | 0x8000 (2), due (8), key -> nothing
//   a long key:  see long_keys.hpp
//   the mark:    0xffff                               -> Checkpoint
namespace tine::detail {

inline constexpr std::size_t kTablePrefixSize = 4;
inline constexpr std::string_view kCheckpointKey = "\xff\xff";

struct Checkpoint {
  TxId txid = 0;
  /// The states that have ever had a row, less the retired ones that are freed.
  std::set<StateId> filled;
  /// Those of them that have had a long key.
  std::set<StateId> with_long_keys;

  static constexpr std::size_t kMembersInFormat1 = 2;
  BOOST_DESCRIBE_CLASS(Checkpoint, (), (txid, filled, with_long_keys), (), ())
};

template <>
inline constexpr std::uint8_t kFormatOf<Checkpoint> = 2;

inline std::string row_prefix(StateId state, Shard shard) {
  return {static_cast<char>(shard >> 8), static_cast<char>(shard), static_cast<char>(state >> 8),
          static_cast<char>(state)};
}

inline std::string due_prefix(StateId state, Shard shard) {
  return row_prefix(state | 0x8000, shard);
}

inline void put_table_value(Buffer& out, const StoredRow& row, std::uint32_t version) {
  char* at = write_varint(out.room(row.value.size() + 3 * kMaxVarintBytes), version);
  *at++ = static_cast<char>(row.due != kNotDue);
  if (row.due != kNotDue) at = write_varint(at, zigzag(row.due.time_since_epoch().count()));
  out.end_at(write_bytes(at, row.value));
}

inline Change table_row(std::string_view key, std::string_view stored) {
  ByteReader in(stored);
  const auto version = read_value<std::uint32_t>(in);
  const Time due = read_value<std::optional<Time>>(in).value_or(kNotDue);
  return {.row = {key, in.rest(), due}, .version = version};
}

/// The tables as one checkpoint left them.
class TablesSnapshot {
 public:
  /// No checkpoint may be under way.
  explicit TablesSnapshot(std::shared_ptr<const Database> database)
      : database_(std::move(database)),
        checkpoint_(database_->read<Checkpoint>(database_->tables(), kCheckpointKey)
                        .value_or(Checkpoint{})),
        versions_(database_->catalog()),
        snapshot_(database_->db().GetSnapshot()) {}
  TablesSnapshot(const TablesSnapshot&) = delete;
  TablesSnapshot& operator=(const TablesSnapshot&) = delete;
  ~TablesSnapshot() { database_->db().ReleaseSnapshot(snapshot_); }

  const Database& database() const { return *database_; }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  const RowVersions& versions() const { return versions_; }

  rocksdb::ReadOptions read_options() const {
    rocksdb::ReadOptions options;
    options.snapshot = snapshot_;
    return options;
  }

  /// `bound` must outlast it.
  std::unique_ptr<rocksdb::Iterator> iterator(const rocksdb::Slice* bound) const {
    rocksdb::ReadOptions options = read_options();
    options.iterate_upper_bound = bound;
    return std::unique_ptr<rocksdb::Iterator>(
        database_->db().NewIterator(options, database_->tables()));
  }

 private:
  std::shared_ptr<const Database> database_;
  Checkpoint checkpoint_;
  RowVersions versions_;
  const rocksdb::Snapshot* snapshot_;
};

}  // namespace tine::detail
