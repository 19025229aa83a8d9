#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

namespace rocksdb {
class Status;
}

// Files that survive a power cut. A failure throws StorageFailure, naming the file.
namespace tine::detail {

/// Throws StorageFailure unless it is ok.
void check(const rocksdb::Status& status);

void sync_folder(const std::filesystem::path& folder);
void create_synced_folders(const std::filesystem::path& folder);
/// Its name is durable once its folder is synced.
void write_synced_file(const std::filesystem::path& file, std::string_view bytes);

/// The XXH3 of the first `size` bytes of `file`. They are also written to `copy`, synced, unless
/// that is empty. Throws Retry if `cancelled`.
std::uint64_t checksum_file(const std::filesystem::path& file, std::uint64_t size,
                            const std::filesystem::path& copy,
                            const std::function<bool()>& cancelled);

}  // namespace tine::detail
