#pragma once

#include <memory>
#include <string_view>

#include "tine/sink.hpp"

namespace tine::detail {

/// Writes JSON objects as rows, exactly once. `address` is
/// postgresql://USER@HOST:PORT/DB?table=NAME[&mode=append|upsert]. It connects only in `open`.
///
/// If `clustered`, the slot moves between processes: `open` ends the open transaction of any former
/// owner, whose next write throws Retry. Otherwise that write throws Error.
std::unique_ptr<Sink> make_postgres_sink(std::string_view address, const SinkOptions& options,
                                         bool clustered = false);

/// Whether that address has mode=upsert.
bool postgres_upserts(std::string_view address);

}  // namespace tine::detail
