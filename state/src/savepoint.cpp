#include "tine/detail/savepoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "embedded_log.hpp"
#include "files.hpp"
#include "index_checks.hpp"
#include "long_keys.hpp"
#include "savepoint_files.hpp"
#include "snapshot.hpp"
#include "table_loader.hpp"
#include "tables.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/detail/zstd_frame.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

/// A row's key and value may each have 1 GiB.
constexpr std::uint64_t kMaxPieceBytes = std::uint64_t{3} << 30;

[[noreturn]] void refuse_savepoint_at(const Location& folder, std::string_view why) {
  throw Error(fmt::format("cannot start from the savepoint {}: {}", folder.string(), why));
}

std::string manifest_of(const Location& folder) try {
  if (auto bytes = (folder / kSavepointIndexFile).get()) return std::move(*bytes);
  std::error_code error;
  if (folder.local() && !fs::is_directory(*folder.local(), error))
    throw StorageFailure(error.message() + "; check --from-savepoint");
  throw StorageFailure(
      "it has no SAVEPOINT file; name a directory that `tine savepoint` wrote, or one that `tine "
      "savepoints` lists");
} catch (const std::runtime_error& failure) {
  refuse_savepoint_at(folder, failure.what());
}

std::string unpacked(std::string_view piece) {
  if (auto blocks = from_zstd_frame(piece, kMaxPieceBytes)) return std::move(*blocks);
  throw_damaged("a piece cannot be unpacked");
}

rocksdb::Status read_whole(const fs::path& file, std::string& bytes) {
  return rocksdb::ReadFileToString(rocksdb::Env::Default(), file, &bytes);
}

/// Fills empty tables with the savepoint's rows and the index of their due times.
void load_rows(const Savepoint& savepoint, const Database& database, const Cancelled& cancelled) {
  TableLoader loader(database);
  Checkpoint mark{.txid = savepoint.index().txid};
  // The pieces of long keys do not come in order, so they go in files of their own.
  constexpr std::size_t kPiecesInAFile = 512;
  std::map<std::string, std::string> pieces;
  const auto load_pieces = [&] {
    loader.end_file();
    for (const auto& [key, value] : std::exchange(pieces, {})) loader.put(key, value);
    loader.end_file();
  };
  const auto put = [&](StateId state, std::string_view stored_key, std::string_view value) {
    const std::string_view key = stored_key.substr(kTablePrefixSize);
    if (!is_long(key)) return loader.put(stored_key, value);
    mark.with_long_keys.insert(state);
    for (const KeyPiece& piece : pieces_of(stored_key.substr(0, kTablePrefixSize), key))
      pieces[piece.table_key()] = piece.has_more ? "" : value;
    if (pieces.size() >= kPiecesInAFile) load_pieces();
  };
  std::vector<std::pair<StateId, std::string>> dues;
  const auto end_shard = [&] {
    std::ranges::sort(dues);
    for (const auto& [state, key] : dues) put(state, key, {});
    dues.clear();
  };

  Shard shard = 0;
  savepoint.for_each_block([&](std::string_view block) {
    if (cancelled()) throw Retry("the job no longer waits for a restore");
    SavedBlock rows(ByteReader(block), savepoint.index().catalog);
    if (std::exchange(shard, rows.shard) != rows.shard) end_shard();
    const StateId state = rows.state;
    mark.filled.insert(state);
    for (std::string stored_key = row_prefix(state, shard); !rows.done();) {
      const auto [key, value] = rows.next();
      stored_key.resize(kTablePrefixSize);
      put(state, stored_key.append(key), value);
      const Time due = table_row(key, value).row.due;
      if (due == kNotDue) continue;
      std::string& due_key = dues.emplace_back(state, due_prefix(state, shard)).second;
      put_ordered_signed(due_key, due.time_since_epoch().count());
      due_key.append(key);
    }
  });
  end_shard();
  if (!pieces.empty()) load_pieces();
  loader.put(kCheckpointKey, Database::versioned(mark));
  loader.end_file();
}

/// The file of a data directory that is being made from a savepoint.
struct Restoring {
  /// The UUID and txid of the savepoint.
  std::pair<std::string, TxId> origin;
  std::string uuid;

  BOOST_DESCRIBE_CLASS(Restoring, (), (origin, uuid), (), ())
};

std::optional<Restoring> earlier_restore(const fs::path& data) {
  if (!fs::exists(data / kRestoringFile)) return std::nullopt;
  std::string bytes;
  check(read_whole(data / kRestoringFile, bytes));
  const std::string_view body = without_checksum(bytes).value_or("");
  if (body.empty()) {
    refuse_directory(data,
                     "its RESTORING file is damaged; restore into a new --data directory, which "
                     "with --republish yes writes the savepoint's undelivered output again");
  }
  if (body.front() != kFormatVersion) {
    refuse_directory(data, "its RESTORING file has a newer format; run the Tine that wrote it");
  }
  return decoded<Restoring>(body.substr(1));
}

void note_restore(const fs::path& data, const Restoring& wanted) {
  const fs::path draft = (data / kRestoringFile).concat(".new");
  write_synced_file(draft, with_checksum(Database::versioned(wanted)));
  fs::rename(draft, data / kRestoringFile);
  sync_folder(data);
}

/// Clears what an earlier attempt left. Returns its UUID if it was from the same savepoint, for the
/// sinks may have output under it, and else the one that is `wanted`.
std::string begin_restore(const fs::path& data, const Restoring& wanted) {
  const std::optional<Restoring> earlier = earlier_restore(data);
  for (const std::string_view name :
       {kFormatFile, kWorkerFile, {"db"}, {"log"}, {"checkpoint.sst"}}) {
    if (!fs::exists(data / name)) continue;
    if (!earlier || name == kFormatFile) {
      refuse_directory(data, fmt::format("it already holds {}; restore into a new or empty "
                                         "--data directory",
                                         name));
    }
    fs::remove_all(data / name);
  }
  if (earlier && earlier->origin == wanted.origin) return earlier->uuid;
  note_restore(data, wanted);
  return wanted.uuid;
}

}  // namespace

std::uint64_t bytes_of(const SavepointIndex& index) {
  std::uint64_t bytes = 0;
  for (const auto& [name, file] : index.files) bytes += file.size;
  for (const StoredFile& piece : index.pieces) bytes += piece.size;
  return bytes;
}

Savepoint::Savepoint(const Location& folder) : Savepoint(folder, manifest_of(folder)) {}

Savepoint::Savepoint(const Location& folder, std::string_view manifest) : files_(folder, "") {
  const std::string_view body = without_checksum(manifest).value_or("");
  if (body.empty()) throw_damaged("its SAVEPOINT file fails its checksum");
  const auto format = static_cast<std::uint8_t>(body.front());
  if (format == 0 || format > kSavepointVersion) {
    refuse(
        fmt::format("it has format {}, and this program reads up to {}; run the Tine that wrote it",
                    format, kSavepointVersion));
  }
  try {
    index_ = decoded<SavepointIndex>(body.substr(1), format);
    check_index(index_);
  } catch (const StorageFailure& failure) {
    refuse(fmt::format("its SAVEPOINT file is not one that Tine wrote ({})", failure.what()));
  }
}

void Savepoint::read(const StoredFile& file, const TakeBytes& take) const {
  bool is_taking = false;
  try {
    files_.read(file, [&](std::string_view bytes) {
      is_taking = true;
      take(bytes);
      is_taking = false;
    });
  } catch (const std::runtime_error& failure) {
    if (is_taking) throw;
    dynamic_cast<const Damaged*>(&failure) != nullptr ? throw_damaged(failure.what())
                                                      : refuse(failure.what());
  }
}

void Savepoint::verify() const {
  for (const auto& [name, file] : index_.files)
    read({name, file.size, file.checksum}, [](std::string_view) {});
  for (const StoredFile& piece : index_.pieces) read(piece, [](std::string_view) {});
}

void Savepoint::for_each_block(const std::function<void(std::string_view)>& visit) const {
  std::string unread;
  const TakeBytes take = [&](std::string_view bytes) {
    std::string_view rest = unread += bytes;
    for (std::uint64_t size = 0; rest.size() >= sizeof size;
         rest.remove_prefix(sizeof size + size)) {
      size = ByteReader(rest).raw<std::uint64_t>();
      if (size > rest.size() - sizeof size) break;
      visit(rest.substr(sizeof size, size));
    }
    unread.erase(0, unread.size() - rest.size());
  };
  if (const auto whole = index_.files.find(kSavepointRowsFile); whole != index_.files.end())
    read({whole->first, whole->second.size, whole->second.checksum}, take);
  for (const StoredFile& piece : index_.pieces) {
    std::string packed;
    read(piece, [&](std::string_view bytes) { packed += bytes; });
    take(unpacked(packed));
  }
  if (!unread.empty()) throw_damaged("its rows end inside a block");
}

std::vector<SavedOutput> Savepoint::output(std::uint32_t slot) const {
  const auto file = index_.files.find(savepoint_output_file(slot));
  if (file == index_.files.end()) return {};
  std::string whole;
  read({file->first, file->second.size, file->second.checksum},
       [&](std::string_view bytes) { whole += bytes; });
  return decoded<std::vector<SavedOutput>>(whole);
}

Catalog Savepoint::new_catalog(const std::string& uuid) const {
  Catalog catalog = index_.catalog;
  catalog.ancestors.emplace_back(std::exchange(catalog.uuid, first_uuid(uuid)), index_.txid);
  catalog.birth = new_birth();
  return catalog;
}

bool Savepoint::is_origin_of(const Catalog& catalog) const {
  return !catalog.ancestors.empty() && catalog.ancestors.back().first == index_.catalog.uuid &&
         catalog.ancestors.back().second == index_.txid;
}

void Savepoint::restore_directory(
    const fs::path& data, Catalog catalog, const LedgerEntry& entry, bool replaces,
    const std::function<void(const Catalog&)>& before_complete) const {
  const auto lock = std::make_shared<DirectoryLock>(data, false);
  const Restoring wanted{catalog.ancestors.back(), catalog.uuid};
  if (replaces) {
    note_restore(data, wanted);
    fs::remove(data / kFormatFile);
    sync_folder(data);
  }
  catalog.uuid = begin_restore(data, wanted);
  Database database(data, lock, Database::Access::create, {});
  load_rows(*this, database, [] { return false; });
  database.assign(catalog, std::nullopt);
  EmbeddedLog::create(database, entry);
  before_complete(catalog);
  database.mark_complete();
  fs::remove(data / kRestoringFile);
}

void Savepoint::restore_snapshot(const Catalog& catalog, const Location& to,
                                 const fs::path& scratch, const Cancelled& cancelled) const {
  if (usable_snapshot(to)) return;
  // Two processes may restore at once, and in a folder that has been begun each has its own files.
  (to / "BEGUN").put("");
  fs::remove_all(scratch);
  create_synced_folders(scratch);
  {
    const auto database =
        std::make_shared<Database>(scratch, nullptr, Database::Access::create, StoreOptions());
    load_rows(*this, *database, cancelled);
    database->assign(catalog, Placement{});
    if (const auto damage = capture_tables(database, index_.txid)->write(to.until(cancelled), {}))
      std::rethrow_exception(damage);
  }
  fs::remove_all(scratch);
}

void Savepoint::refuse(std::string_view why) const { refuse_savepoint_at(folder(), why); }

void Savepoint::throw_damaged(std::string_view what) const {
  refuse(fmt::format("it is damaged ({}); copy it again, or use another", what));
}

}  // namespace tine::detail
