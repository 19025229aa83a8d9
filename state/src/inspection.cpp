#include "tine/detail/inspection.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "embedded_log.hpp"
#include "worker_disk.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

/// A running job deletes the files that it has replaced, which may be between two reads.
template <class Read>
auto persistently(const fs::path& data, Read read) {
  constexpr int kAttempts = 10;
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const Error&) {
      if (attempt == kAttempts || !is_in_use(data)) throw;
    }
  }
}

/// Whether a job's first run has completed it.
bool holds_job(const fs::path& data) {
  std::error_code ignored;
  return fs::exists(data / kFormatFile, ignored);
}

}  // namespace

bool is_in_use(const fs::path& data) {
  if (access(data.c_str(), R_OK) != 0 || !fs::is_directory(data)) return false;
  try {
    const DirectoryLock lock(data, true);
    return false;
  } catch (const StorageFailure&) {
    return true;
  }
}

std::optional<StoredJob> inspect_embedded(
    const fs::path& data, bool restoring,
    const std::function<void(const StoredJob&, const Delta&)>& visit) {
  check_writable(data, "--data");
  check_fit_for_embedded(data, restoring);
  if (!holds_job(data)) return std::nullopt;
  return persistently(data, [&] {
    const Database database(data, nullptr);
    EmbeddedLog log(database, 0);
    StoredJob job{database.catalog(), log.decided()};
    for (const std::string& sink : job.catalog.sinks) {
      job.delivered[sink] = database.read<TxId>(database.meta(), delivered_key(sink)).value_or(0);
    }
    if (visit)
      log.replay(log.trimmed(), job.entry.txid, [&](const Delta& delta) { visit(job, delta); });
    return job;
  });
}

std::optional<WorkerDisk> inspect_worker(const fs::path& data) {
  check_writable(data, "--data");
  if (!fs::exists(data)) return std::nullopt;
  check_fit_for_worker(data);
  if (!holds_job(data) || fs::exists(data / kDamagedFile)) return std::nullopt;
  try {
    return persistently(data, [&] { return worker_disk_of(Database(data, nullptr)); });
  } catch (const Damaged&) {
    return std::nullopt;  // The worker would restore it.
  }
}

void check_writable(const fs::path& directory, std::string_view flag) {
  fs::path nearest = fs::absolute(directory);
  std::error_code ignored;
  while (!fs::exists(nearest, ignored) && nearest.has_relative_path())
    nearest = nearest.parent_path();
  const bool is_directory = fs::is_directory(nearest, ignored);
  if (is_directory && access(nearest.c_str(), W_OK | X_OK) == 0) return;
  throw Error(fmt::format("cannot write in {}: {}; check {}", nearest.string(),
                          std::generic_category().message(is_directory ? errno : ENOTDIR), flag));
}

}  // namespace tine::detail
