#pragma once

#include "tables.hpp"
#include "tine/detail/worker_directory.hpp"

namespace tine::detail {

/// What a worker's complete directory holds. Throws Damaged if its tables have no checkpoint.
inline WorkerDisk worker_disk_of(const Database& database) {
  const auto mark = database.read<Checkpoint>(database.tables(), kCheckpointKey);
  if (!mark) database.throw_damaged("it has no checkpoint");
  return {database.catalog().uuid, *database.placement(), mark->txid, database.catalog().birth};
}

}  // namespace tine::detail
