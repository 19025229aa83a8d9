#pragma once

#include <string>
#include <string_view>

// One line to stderr, from any thread.
namespace tine::detail {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);
/// Ends the process at once with the code 1, and allocates nothing. The message must be short, and
/// need no escapes in JSON.
[[noreturn]] void exit_with_error(std::string_view message);

/// From now on, log_info writes nothing.
void log_only_problems();
/// From now on each line is a JSON object, whose message `quote` appends.
void log_as_json(void (*quote)(const std::string& text, std::string& out));

}  // namespace tine::detail
