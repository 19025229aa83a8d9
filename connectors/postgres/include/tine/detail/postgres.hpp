#pragma once

#include <memory>
#include <string_view>

#include "tine/sink.hpp"

namespace tine::detail {

/// Writes JSON objects as rows, exactly once. `address` is
/// postgresql://USER@HOST:PORT/DB?table=NAME[&mode=append|upsert]. It connects only in `open`.
std::unique_ptr<Sink> make_postgres_sink(std::string_view address, const SinkOptions& options);

}  // namespace tine::detail
