#pragma once

#include "savepoint_files.hpp"
#include "snapshot.hpp"
#include "tine/detail/catalog_check.hpp"
#include "tine/detail/savepoint.hpp"

// A checksum shows that an index is what was written, but not that Tine wrote it. Each of these
// throws StorageFailure.
namespace tine::detail {

inline void check_file_name(std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != name.npos ||
      name.find('\0') != name.npos) {
    throw_damaged("an index names a file outside its directory");
  }
}

inline void check_files(const std::vector<StoredFile>& files) {
  for (const StoredFile& file : files) {
    check_file_name(file.name);
    if (file.home.empty()) continue;
    const std::size_t slash = file.home.find('/');
    check_file_name(file.home.substr(0, slash));
    if (slash != std::string::npos) check_file_name(file.home.substr(slash + 1));
  }
}

inline void check_index(const SnapshotIndex& index) {
  check_catalog(index.catalog);
  if (index.placement.slot >= index.placement.workers ||
      index.placement.workers > index.catalog.shards) {
    throw_damaged("an index names no slot");
  }
  check_files(index.files);
}

inline void check_index(const SavepointIndex& index) {
  check_catalog(index.catalog);
  if (index.workers > kMaxShards) throw_damaged("an index has an impossible number of slots");
  check_files(index.pieces);
  for (const auto& [name, file] : index.files) check_file_name(name);
}

}  // namespace tine::detail
