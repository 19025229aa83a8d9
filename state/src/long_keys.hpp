#pragma once

#include <rocksdb/sst_file_writer.h>

#include <map>

#include "tables.hpp"

// RocksDB copies a key many times over, and keeps some for as long as their files. So the tables
// hold a long key in pieces, as a path through a tree, which keeps the order of keys:
//   shard (2), 0xffff, state or state | 0x8000 (2), node (32), piece, 0 if more follows
// `prefix` is always a row_prefix or a due_prefix, and `key` what would follow it.
namespace tine::detail {

inline constexpr std::size_t kKeyPieceBytes = std::size_t{16} << 10;

inline bool is_long(std::string_view key) { return key.size() > kKeyPieceBytes; }

/// What all pieces of such keys begin with.
std::string tree_prefix(std::string_view prefix);

/// One entry of the tree. They sort as their keys do.
struct KeyPiece {
  /// The tree's prefix, and a hash of the pieces before this one.
  std::string node;
  std::string_view bytes;
  bool has_more = false;

  std::string table_key() const;
  auto operator<=>(const KeyPiece&) const = default;
};

/// The last has the value.
std::vector<KeyPiece> pieces_of(std::string_view prefix, std::string_view key);

std::optional<std::string> find_long_key(const TablesSnapshot& tables, std::string_view prefix,
                                         std::string_view key);

/// Tine 0.1.0 stored long keys whole, and they stay so until they are written. False only if this
/// is not one of those.
bool may_be_whole(const TablesSnapshot& tables, std::string_view prefix, std::string_view key);

/// What a checkpoint does to the trees of one shard. Keys must last until `write`.
class LongKeyEdits {
 public:
  explicit LongKeyEdits(const TablesSnapshot& tables) : tables_(tables) {}

  void put(std::string_view prefix, std::string_view key, std::string_view value);
  void erase(std::string_view prefix, std::string_view key);
  /// Writes and forgets them.
  void write(rocksdb::SstFileWriter& writer);

 private:
  /// Whether any stored entry of the node is not being erased.
  bool keeps_any(const std::string& node) const;

  const TablesSnapshot& tables_;
  /// Nothing erases.
  std::map<KeyPiece, std::optional<std::string>> edits_;
  /// Deepest first, the pieces that may lead to nothing any more, and the nodes that they lead to.
  std::map<std::size_t, std::map<KeyPiece, std::string>, std::greater<>> doubtful_;
};

/// The long keys in [from, to), in order. An empty `to` is no bound.
class LongKeyCursor {
 public:
  LongKeyCursor(const TablesSnapshot& tables, std::string_view prefix, std::string_view from,
                std::string_view to);

  bool valid() const { return !nodes_.empty(); }
  std::string_view key() const { return key_; }
  std::string_view value() const { return entries_->value().ToStringView(); }
  void next();

 private:
  /// Goes from the current entry to the first whole key. `from` is what is left of the bound.
  void settle(std::string_view from);
  void seek(std::string_view from);

  const TablesSnapshot& tables_;
  std::string to_;
  std::string bound_;
  rocksdb::Slice bound_slice_;
  std::unique_ptr<rocksdb::Iterator> entries_;
  /// From the root to the current one.
  std::vector<std::string> nodes_;
  std::string key_;
};

}  // namespace tine::detail
