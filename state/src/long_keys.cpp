#include "long_keys.hpp"
#include "tine/detail/sha256.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kTreePrefixSize = kTablePrefixSize + 2;

std::string root_node(std::string_view prefix) {
  return tree_prefix(prefix).append(Sha256::kBytes, '\0');
}

/// Keys come from records, so nobody may be able to make two paths meet.
std::string child_node(const std::string& node, std::string_view piece) {
  return node.substr(0, kTreePrefixSize) + Sha256().add(node).add(piece).digest();
}

KeyPiece piece_in(const std::string& node, const rocksdb::Slice& table_key) {
  const std::string_view rest = table_key.ToStringView().substr(node.size());
  return {node, rest.substr(0, kKeyPieceBytes), is_long(rest)};
}

/// Calls `visit(key)` for the entries from `from` on that begin with `start`, until it is true.
template <class Visit>
bool any_entry(const TablesSnapshot& tables, const std::string& start, const std::string& from,
               Visit visit) {
  const std::string end = prefix_end(start);
  const rocksdb::Slice bound(end);
  const auto entries = tables.iterator(&bound);
  for (entries->Seek(from); entries->Valid(); entries->Next()) {
    if (visit(entries->key())) return true;
  }
  tables.database().check(entries->status());
  return false;
}

}  // namespace

std::string tree_prefix(std::string_view prefix) {
  return std::string(prefix).insert(2, "\xff\xff");
}

std::string KeyPiece::table_key() const {
  return (node + std::string(bytes)).append(has_more ? 1 : 0, '\0');
}

std::vector<KeyPiece> pieces_of(std::string_view prefix, std::string_view key) {
  std::vector<KeyPiece> pieces;
  std::string node = root_node(prefix);
  for (; is_long(key); key.remove_prefix(kKeyPieceBytes)) {
    pieces.push_back({node, key.substr(0, kKeyPieceBytes), true});
    node = child_node(node, pieces.back().bytes);
  }
  pieces.push_back({node, key});
  return pieces;
}

std::optional<std::string> find_long_key(const TablesSnapshot& tables, std::string_view prefix,
                                         std::string_view key) {
  const Database& database = tables.database();
  std::string value;
  const rocksdb::Status status = database.db().Get(
      tables.read_options(), database.tables(), pieces_of(prefix, key).back().table_key(), &value);
  if (status.IsNotFound()) return std::nullopt;
  database.check(status);
  return value;
}

bool may_be_whole(const TablesSnapshot& tables, std::string_view prefix, std::string_view key) {
  const std::string start = std::string(prefix).append(key.substr(0, kKeyPieceBytes));
  return any_entry(tables, start, start + '\0', [](const rocksdb::Slice&) { return true; });
}

void LongKeyEdits::put(std::string_view prefix, std::string_view key, std::string_view value) {
  for (const KeyPiece& piece : pieces_of(prefix, key))
    edits_[piece] = piece.has_more ? std::string_view() : value;
}

void LongKeyEdits::erase(std::string_view prefix, std::string_view key) {
  const std::vector<KeyPiece> pieces = pieces_of(prefix, key);
  edits_[pieces.back()].reset();
  for (std::size_t depth = 0; depth + 1 < pieces.size(); ++depth)
    doubtful_[depth][pieces[depth]] = pieces[depth + 1].node;
}

bool LongKeyEdits::keeps_any(const std::string& node) const {
  return any_entry(tables_, node, node, [&](const rocksdb::Slice& key) {
    const auto edit = edits_.find(piece_in(node, key));
    return edit == edits_.end() || edit->second.has_value();
  });
}

void LongKeyEdits::write(rocksdb::SstFileWriter& writer) {
  for (const auto& [depth, pieces] : doubtful_) {
    for (const auto& [piece, child] : pieces) {
      if (!edits_.contains(piece) && !keeps_any(child)) edits_[piece].reset();
    }
  }
  for (const auto& [piece, value] : edits_) {
    const std::string key = piece.table_key();
    tables_.database().check(value ? writer.Put(key, *value) : writer.Delete(key));
  }
  edits_.clear();
  doubtful_.clear();
}

LongKeyCursor::LongKeyCursor(const TablesSnapshot& tables, std::string_view prefix,
                             std::string_view from, std::string_view to)
    : tables_(tables),
      to_(to),
      bound_(prefix_end(tree_prefix(prefix))),
      bound_slice_(bound_),
      entries_(tables.iterator(&bound_slice_)),
      nodes_{root_node(prefix)} {
  seek(from);
  settle(from);
}

void LongKeyCursor::seek(std::string_view from) {
  entries_->Seek(
      KeyPiece{nodes_.back(), from.substr(0, kKeyPieceBytes), is_long(from)}.table_key());
}

void LongKeyCursor::next() {
  entries_->Next();
  settle({});
}

void LongKeyCursor::settle(std::string_view from) {
  while (!nodes_.empty()) {
    const std::size_t above = (nodes_.size() - 1) * kKeyPieceBytes;
    key_.resize(above);
    if (!entries_->Valid() || !entries_->key().starts_with(nodes_.back())) {
      tables_.database().check(entries_->status());
      nodes_.pop_back();
      if (nodes_.empty()) return;
      const std::string_view left = std::string_view(key_).substr(above - kKeyPieceBytes);
      entries_->Seek(KeyPiece{nodes_.back(), left, true}.table_key() + '\0');
      from = {};
      continue;
    }
    const KeyPiece piece = piece_in(nodes_.back(), entries_->key());
    key_.append(piece.bytes);
    if (!to_.empty() && key_ >= to_) return nodes_.clear();
    if (!piece.has_more) return;
    from = from.starts_with(piece.bytes) ? from.substr(kKeyPieceBytes) : std::string_view();
    nodes_.push_back(child_node(piece.node, piece.bytes));
    seek(from);
  }
}

}  // namespace tine::detail
