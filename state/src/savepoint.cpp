#include "tine/detail/savepoint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fstream>

#include "embedded_log.hpp"
#include "files.hpp"
#include "index_checks.hpp"
#include "long_keys.hpp"
#include "savepoint_files.hpp"
#include "snapshot.hpp"
#include "table_loader.hpp"
#include "tables.hpp"
#include "tine/detail/checksummed.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxIndexBytes = std::uintmax_t{256} << 20;

std::string new_uuid() { return to_string(boost::uuids::random_generator()()); }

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

  std::ifstream file(savepoint.directory() / kSavepointRowsFile, std::ios::binary);
  std::string block;
  std::uint64_t left = savepoint.index().files.at(kSavepointRowsFile).size;
  const auto read = [&](std::uint64_t size) {
    block.resize(std::min(size, left));
    if (size > left || !file.read(block.data(), static_cast<std::streamsize>(size)))
      savepoint.refuse("its file of rows changed, or failed, while it was read");
    left -= size;
    return ByteReader(block);
  };
  Shard shard = 0;
  while (left > 0) {
    if (cancelled()) throw Retry("the job no longer waits for a restore");
    SavedBlock rows(read(read(sizeof left).raw<std::uint64_t>()), savepoint.index().catalog);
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
  }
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
  const fs::path draft = (data / kRestoringFile).concat(".new");
  write_synced_file(draft, with_checksum(Database::versioned(wanted)));
  fs::rename(draft, data / kRestoringFile);
  sync_folder(data);
  return wanted.uuid;
}

}  // namespace

Savepoint::Savepoint(fs::path directory) : directory_(std::move(directory)) {
  std::error_code error;
  if (!fs::is_directory(directory_, error))
    refuse(error ? error.message() + "; check --from-savepoint" : "it is not a directory");
  const fs::path path = directory_ / kSavepointIndexFile;
  if (!fs::exists(path, error) && !error) {
    refuse("it has no SAVEPOINT file; name a directory that `tine savepoint` wrote");
  }
  if (const auto size = fs::file_size(path, error); !error && size > kMaxIndexBytes) {
    throw_damaged("its SAVEPOINT file is too large");
  }
  if (error) refuse("its SAVEPOINT file cannot be read: " + error.message());
  std::string bytes;
  if (const auto status = read_whole(path, bytes); !status.ok()) refuse(status.ToString());
  const std::string_view body = without_checksum(bytes).value_or("");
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

void Savepoint::verify() const {
  for (const auto& [name, file] : index_.files) {
    std::error_code error;
    const auto size = fs::file_size(directory_ / name, error);
    if (error) throw_damaged(fmt::format("its file \"{}\": {}", name, error.message()));
    if (size != file.size) {
      throw_damaged(fmt::format("its file \"{}\" has {} bytes, not {}", name, size, file.size));
    }
    std::uint64_t checksum = 0;
    try {
      checksum = checksum_file(directory_ / name, size, {}, [] { return false; });
    } catch (const StorageFailure& failure) {
      refuse(failure.what());
    }
    if (checksum != file.checksum)
      throw_damaged(fmt::format("its file \"{}\" fails its checksum", name));
  }
}

std::vector<SavedOutput> Savepoint::output(std::uint32_t slot) const {
  const std::string name = savepoint_output_file(slot);
  if (!index_.files.contains(name)) return {};
  std::string bytes;
  if (const auto status = read_whole(directory_ / name, bytes); !status.ok())
    refuse(status.ToString());
  return decoded<std::vector<SavedOutput>>(bytes);
}

Catalog Savepoint::new_catalog(const std::string& uuid) const {
  Catalog catalog = index_.catalog;
  catalog.ancestors.emplace_back(std::exchange(catalog.uuid, first_uuid(uuid)), index_.txid);
  return catalog;
}

bool Savepoint::is_origin_of(const Catalog& catalog) const {
  return !catalog.ancestors.empty() && catalog.ancestors.back().first == index_.catalog.uuid &&
         catalog.ancestors.back().second == index_.txid;
}

void Savepoint::restore_directory(const fs::path& data, const LedgerEntry& entry,
                                  const std::function<void(const Catalog&)>& before_complete,
                                  const std::string& uuid) const {
  const auto lock = std::make_shared<DirectoryLock>(data, false);
  Catalog catalog = new_catalog(uuid);
  catalog.uuid = begin_restore(data, {catalog.ancestors.back(), catalog.uuid});
  Database database(data, lock, Database::Access::create, {});
  load_rows(*this, database, [] { return false; });
  database.assign(catalog, std::nullopt);
  EmbeddedLog::create(database, entry);
  before_complete(catalog);
  database.mark_complete();
  fs::remove(data / kRestoringFile);
}

void Savepoint::restore_snapshot(const Catalog& catalog, const fs::path& to,
                                 const Cancelled& cancelled) const {
  if (fs::exists(to)) return;
  const fs::path scratch = to.string() + ".loading-" + new_uuid();
  std::error_code ignored;
  try {
    create_synced_folders(scratch);
    Database database(scratch, nullptr, Database::Access::create, {});
    load_rows(*this, database, cancelled);
    database.assign(catalog, Placement{});
    write_snapshot(database, index_.txid, to, {}, cancelled);
  } catch (...) {
    fs::remove_all(scratch, ignored);
    throw;
  }
  fs::remove_all(scratch, ignored);
}

void Savepoint::refuse(std::string_view why) const {
  throw Error(fmt::format("cannot start from the savepoint {}: {}", directory_.string(), why));
}

void Savepoint::throw_damaged(std::string_view what) const {
  refuse(fmt::format("it is damaged ({}); copy it again, or use another", what));
}

}  // namespace tine::detail
