#pragma once

#include <functional>
#include <stop_token>

#include "generation.hpp"
#include "tables.hpp"

namespace tine::detail {

/// Moves the tables from their latest snapshot to the generation's last txid, atomically, by
/// ingesting one sorted file. Returns false, with the tables untouched, if stopped. Between shards,
/// it tells `on_progress` what share of its own is done.
bool write_checkpoint(const TablesSnapshot& from, const Generation& generation,
                      const std::stop_token& stop, const std::function<void(double)>& on_progress);

}  // namespace tine::detail
