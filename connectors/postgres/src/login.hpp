#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace tine::detail {

using LibpqConnection = std::unique_ptr<PGconn, void (*)(PGconn*)>;

/// Connects to the first of the URI's hosts that answers. Throws Error if the login is refused, and
/// Retry if no host answers or once `cancelled` is true.
LibpqConnection log_in(const std::string& uri, const std::function<bool()>& cancelled);

/// Waits for any of poll's `events` on the connection's socket, and returns false at the deadline.
/// Throws Retry once `cancelled` is true.
bool await_socket(
    const PGconn* connection, short events, const std::function<bool()>& cancelled,
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());

/// libpq's messages have line breaks and indents.
std::string one_line(const std::string& text);

}  // namespace tine::detail
