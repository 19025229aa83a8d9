#include "tine/detail/worker_directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "files.hpp"
#include "reshard.hpp"
#include "tine/detail/log.hpp"
#include "worker_disk.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

/// Snapshots are copied here before they are used.
constexpr std::string_view kIncoming = "incoming";

/// Why rows stored under one catalog cannot be read under the cluster's, or nothing.
std::string misfit(const Catalog& stored, const Catalog& cluster) {
  if (stored.uuid != cluster.uuid) {
    return fmt::format(R"(it belongs to job "{}" with UUID {}, not to "{}" with UUID {})",
                       stored.job, stored.uuid, cluster.job, cluster.uuid);
  }
  if (stored.shards != cluster.shards) {
    return fmt::format("it has {} shards, and the cluster {}", stored.shards, cluster.shards);
  }
  const auto other =
      std::ranges::mismatch(stored.states, cluster.states, {}, &StateSpec::name, &StateSpec::name)
          .in1;
  if (other == stored.states.end()) return {};
  return fmt::format("the cluster's catalog does not have its state \"{}\" in the same place",
                     other->name);
}

/// Where each of the wanted shards comes from, in order.
std::vector<SnapshotPart> parts_of(const std::vector<StoredSnapshot>& snapshots,
                                   ShardRange wanted) {
  std::vector<SnapshotPart> parts;
  if (snapshots.empty()) return parts;
  const auto range_of = [](const StoredSnapshot& snapshot) {
    return shards_of(snapshot.index().placement, snapshot.index().catalog.shards);
  };
  for (std::uint32_t next = wanted.first; next < wanted.end; next = parts.back().shards.end) {
    const auto holder = std::ranges::find_if(snapshots, [&](const StoredSnapshot& snapshot) {
      return range_of(snapshot).first <= next && next < range_of(snapshot).end;
    });
    if (holder == snapshots.end()) {
      snapshots.front().refuse(fmt::format("neither it nor another one holds shard {}", next));
    }
    parts.push_back({&*holder, {next, std::min(wanted.end, range_of(*holder).end)}});
  }
  return parts;
}

void remove_synced(const fs::path& directory, std::string_view name) {
  std::error_code error;
  fs::remove_all(directory / name, error);
  if (error)
    refuse_directory(directory, fmt::format("cannot remove {}: {}", name, error.message()));
  sync_folder(directory);
}

void clear_tables(const fs::path& directory) {
  for (const std::string_view name : {kFormatFile, {"db"}, {"checkpoint.sst"}, kDamagedFile}) {
    remove_synced(directory, name);
  }
}

void move_entry(const fs::path& from, const fs::path& to, std::string_view name) {
  std::error_code error;
  fs::rename(from / name, to / name, error);
  if (error) refuse_directory(to, fmt::format("cannot move {} there: {}", name, error.message()));
  sync_folder(to);
}

}  // namespace

WorkerDirectory::WorkerDirectory(fs::path directory)
    : directory_(std::move(directory)), lock_(std::make_shared<DirectoryLock>(directory_, false)) {
  if (is_worker_directory(directory_)) return;
  check_fit_for_worker(directory_);
  try {
    write_synced_file(directory_ / kWorkerFile,
                      "the data directory of a worker in a Tine cluster\n");
    sync_folder(directory_);
  } catch (const StorageFailure& failure) {
    refuse_directory(directory_, fmt::format("{}; check --data", failure.what()));
  }
}

std::optional<WorkerDisk> WorkerDirectory::held() const {
  if (!fs::exists(directory_ / kFormatFile)) return std::nullopt;
  if (fs::exists(directory_ / kDamagedFile)) {
    log_warning(
        fmt::format("an earlier run found the data directory {} damaged", directory_.string()));
    return std::nullopt;
  }
  try {
    return worker_disk_of(Database(directory_, lock_, Database::Access::read, {}));
  } catch (const Damaged& damage) {
    log_warning(damage.what());
    return std::nullopt;
  }
}

void WorkerDirectory::restore(const Catalog& catalog, Placement placement, TxId at,
                              const std::vector<Location>& snapshots, const Cancelled& cancelled) {
  std::vector<StoredSnapshot> sources;
  sources.reserve(snapshots.size());
  for (const Location& snapshot : snapshots) sources.emplace_back(snapshot.until(cancelled));
  for (const StoredSnapshot& source : sources) {
    if (const auto why = misfit(source.index().catalog, catalog); !why.empty()) source.refuse(why);
  }
  const auto txid_of = [](const StoredSnapshot& source) { return source.index().txid; };
  if (const auto first = std::ranges::min_element(sources, {}, txid_of);
      first != sources.end() && txid_of(*first) != at) {
    first->refuse(fmt::format("it is at txid {}, not {}", txid_of(*first), at));
  }
  const ShardRange wanted = shards_of(placement, catalog.shards);
  auto parts = parts_of(sources, wanted);
  if (cancelled()) throw Retry("the job no longer waits for a restore");

  // What is here may be the last good copy, so it stays until all has come and is sound.
  remove_synced(directory_, kIncoming);
  for (SnapshotPart& part : parts) try {
      part.copy = directory_ / kIncoming / std::to_string(part.shards.first);
      part.snapshot->copy_files(part.copy / "db");
    } catch (...) {
      remove_synced(directory_, kIncoming);
      throw;
    }
  const bool whole = parts.size() == 1 &&
                     shards_of(parts[0].snapshot->index().placement, catalog.shards) == wanted;
  clear_tables(directory_);
  if (whole) move_entry(parts[0].copy, directory_, "db");
  Database database(directory_, lock_, Database::Access::create, {});
  if (!whole) rewrite_shards(database, at, parts, cancelled);
  database.assign(catalog, placement);
  remove_synced(directory_, kIncoming);
  database.mark_complete();
}

void WorkerDirectory::adopt(WorkerDirectory& other) {
  // Deleting a large state takes too long for a takeover.
  remove_synced(directory_, kFormatFile);
  std::error_code ignored;
  fs::rename(directory_ / "db", other.directory_ / "replaced", ignored);
  clear_tables(directory_);
  for (const std::string_view name : {{"db"}, kFormatFile})
    move_entry(other.directory_, directory_, name);
}

std::unique_ptr<Store> WorkerDirectory::open(const Catalog& catalog, StoreOptions options) {
  auto database = std::make_shared<Database>(directory_, lock_, Database::Access::write, options);
  if (const auto why = misfit(database->catalog(), catalog); !why.empty()) {
    refuse_directory(directory_, why + "; give this worker another --data");
  }
  database->assign(catalog, *database->placement());
  return std::unique_ptr<Store>(new Store(std::move(database), std::move(options)));
}

}  // namespace tine::detail
