#include "files.hpp"

#include <fmt/core.h>
#include <rocksdb/env.h>
#include <xxhash.h>

#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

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

std::uint64_t checksum_file(const std::filesystem::path& file, std::uint64_t size,
                            const std::filesystem::path& copy,
                            const std::function<bool()>& cancelled) {
  rocksdb::EnvOptions options;
  options.allow_fallocate = false;
  options.use_mmap_writes = false;
  std::unique_ptr<rocksdb::SequentialFile> in;
  std::unique_ptr<rocksdb::WritableFile> out;
  check(env().NewSequentialFile(file, &in, options));
  if (!copy.empty()) check(env().NewWritableFile(copy, &out, options));

  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                      XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  std::string buffer(std::min<std::uint64_t>(size, kChunkBytes), '\0');
  while (size > 0) {
    if (cancelled()) throw Retry(fmt::format("the job no longer waits for {}", file.string()));
    rocksdb::Slice chunk;
    check(in->Read(std::min<std::uint64_t>(size, buffer.size()), &chunk, buffer.data()));
    if (chunk.empty()) throw StorageFailure(fmt::format("{} ends early", file.string()));
    XXH3_64bits_update(hash.get(), chunk.data(), chunk.size());
    if (out) check(out->Append(chunk));
    size -= chunk.size();
  }
  if (out) {
    check(out->Sync());
    check(out->Close());
  }
  return XXH3_64bits_digest(hash.get());
}

}  // namespace tine::detail
