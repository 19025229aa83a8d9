#pragma once

#include <filesystem>
#include <string_view>

namespace rocksdb {
class Status;
}

// Files that survive a power cut. A failure throws StorageFailure, naming the file.
namespace tine::detail {

/// A large file is written back this much at a time. One long sync would hold up the log's, and the
/// exit of a process that is killed, which is how its peers learn of that.
inline constexpr std::uint64_t kWriteBackBytes = std::uint64_t{4} << 20;

/// Throws StorageFailure unless it is ok.
void check(const rocksdb::Status& status);

void sync_folder(const std::filesystem::path& folder);
void create_synced_folders(const std::filesystem::path& folder);
/// Its name is durable once its folder is synced.
void write_synced_file(const std::filesystem::path& file, std::string_view bytes);

}  // namespace tine::detail
