#pragma once

#include <filesystem>
#include <optional>

#include "tine/detail/catalog.hpp"
#include "tine/detail/ledger.hpp"
#include "tine/detail/worker_directory.hpp"

// Looks at a data directory, even one that a job is using, and writes nothing. Each throws what a
// job that opened it would, if it were free.
namespace tine::detail {

struct StoredJob {
  Catalog catalog;
  LedgerEntry entry;
  /// By sink, the last txid known to have reached it.
  std::map<std::string, TxId> delivered;
};

bool is_in_use(const std::filesystem::path& data);

/// An embedded job's, or nothing before its first run. `visit` is given the deltas that its log
/// holds, unless it is empty.
std::optional<StoredJob> inspect_embedded(
    const std::filesystem::path& data, bool restoring,
    const std::function<void(const StoredJob&, const Delta&)>& visit = {});

/// As WorkerDirectory::held.
std::optional<WorkerDisk> inspect_worker(const std::filesystem::path& data);

/// Throws, naming the flag, unless this directory could be written to or created.
void check_writable(const std::filesystem::path& directory, std::string_view flag);

}  // namespace tine::detail
