#include "snapshot.hpp"

#include <fmt/core.h>

#include "index_checks.hpp"
#include "tine/detail/checksummed.hpp"

namespace tine::detail {

StoredSnapshot::StoredSnapshot(const Location& folder) : files_(folder, kSnapshotTables) {
  std::optional<std::string> bytes;
  try {
    bytes = (folder / kSnapshotIndexFile).get();
  } catch (const StorageFailure& failure) {
    refuse(failure.what());
  }
  if (!bytes)
    refuse("it is missing; check that --snapshots names the same shared place for every process");
  const std::string_view body = without_checksum(*bytes).value_or("");
  if (body.empty()) throw_damaged("its SNAPSHOT file fails its checksum");
  const auto format = static_cast<std::uint8_t>(body.front());
  if (format == 0 || format > kFormatOf<SnapshotIndex>) {
    refuse(fmt::format("it has format {}, and this program reads {}; run the Tine that wrote it",
                       format, kFormatOf<SnapshotIndex>));
  }
  try {
    index_ = decoded<SnapshotIndex>(body.substr(1), format);
    check_index(index_);
  } catch (const StorageFailure& failure) {
    refuse(fmt::format("its SNAPSHOT file is not one that Tine wrote ({})", failure.what()));
  }
}

void StoredSnapshot::for_each_file(const std::function<void(const StoredFile&)>& visit) const try {
  for (const StoredFile& file : index_.files) visit(file);
} catch (const Damaged& damage) {
  throw_damaged(damage.what());
} catch (const StorageFailure& failure) {
  refuse(failure.what());
}

void StoredSnapshot::copy_files(const std::filesystem::path& folder) const {
  for_each_file([&](const StoredFile& file) {
    const std::unique_ptr<Upload> copy = Location(folder / file.name).create();
    files_.read(file, [&](std::string_view bytes) { copy->append(bytes); });
    copy->finish();
  });
}

void StoredSnapshot::refuse(std::string_view why) const {
  throw StorageFailure(
      fmt::format("cannot use the snapshot {}: {}", files_.folder().string(), why));
}

void StoredSnapshot::throw_damaged(std::string_view what) const {
  refuse(fmt::format("it is damaged ({}); restore it from a backup", what));
}

std::optional<StoredSnapshot> usable_snapshot(const Location& folder) try {
  return folder.empty() ? std::nullopt : std::optional(StoredSnapshot(folder));
} catch (const Error&) {
  return std::nullopt;
}

bool has_manifest(const Location& snapshot) {
  return (snapshot / kSnapshotIndexFile).get().has_value();
}

void check_snapshot_contents(const Location& snapshot) {
  const StoredSnapshot stored(snapshot);
  stored.for_each_file(
      [&](const StoredFile& file) { stored.files().read(file, [](std::string_view) {}); });
}

void delete_snapshots(const Location& root, const std::set<std::string>& folders,
                      const std::vector<Location>& kept) {
  std::set<std::string> named;
  for (const Location& folder : kept) {
    const StoredSnapshot snapshot(folder);
    for (const StoredFile& file : snapshot.index().files)
      named.insert(snapshot.files().place_of(file).string());
  }
  for (const std::string& folder : folders) delete_unnamed(root, folder, kSnapshotIndexFile, named);
}

}  // namespace tine::detail
