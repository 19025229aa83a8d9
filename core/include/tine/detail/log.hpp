#pragma once

#include <string_view>

// One line to stderr, from any thread.
namespace tine::detail {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

/// From now on, log_info writes nothing.
void log_only_problems();

}  // namespace tine::detail
