#include "files.hpp"

#include <rocksdb/env.h>

#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

rocksdb::Env& env() { return *rocksdb::Env::Default(); }

}  // namespace

void check(const rocksdb::Status& status) {
  if (!status.ok()) throw StorageFailure(status.ToString());
}

void sync_folder(const std::filesystem::path& folder) {
  std::unique_ptr<rocksdb::Directory> opened;
  check(env().NewDirectory(folder, &opened));
  check(opened->Fsync());
}

void create_synced_folders(const std::filesystem::path& folder) {
  const auto whole = std::filesystem::absolute(folder);
  if (env().FileExists(whole).ok()) return;
  create_synced_folders(whole.parent_path());
  check(env().CreateDirIfMissing(whole));
  sync_folder(whole.parent_path());
}

void write_synced_file(const std::filesystem::path& file, std::string_view bytes) {
  check(rocksdb::WriteStringToFile(&env(), bytes, file, true));
}

}  // namespace tine::detail
