#include "tine/detail/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace tine::detail {
namespace {

spdlog::logger& logger() {
  // Never destroyed: threads of other libraries may log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("tine", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

}  // namespace

void log_info(std::string_view message) { logger().log(spdlog::level::info, message); }
void log_warning(std::string_view message) { logger().log(spdlog::level::warn, message); }
void log_error(std::string_view message) { logger().log(spdlog::level::err, message); }

}  // namespace tine::detail
