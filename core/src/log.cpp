#include "tine/detail/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "tine/detail/recent_log.hpp"

namespace tine::detail {
namespace {

/// Never destroyed: threads of other libraries may log while the process exits.
template <class Sink>
spdlog::logger& new_logger() {
  auto* const made = new spdlog::logger("tine", std::make_shared<Sink>());
  made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  return *made;
}

spdlog::logger& logger() {
  static spdlog::logger& instance = new_logger<spdlog::sinks::stderr_sink_mt>();
  return instance;
}

/// It is made while there is memory, and takes no lock that a thread which logs may hold.
spdlog::logger& last_logger = new_logger<spdlog::sinks::stderr_sink_st>();

std::atomic<void (*)(const std::string&, std::string&)> quote_message = nullptr;

void write_line(spdlog::level::level_enum level, std::string_view message) {
  std::string quoted;
  if (const auto quote = quote_message.load()) quote(std::string(message), quoted);
  logger().log(level, quoted.empty() ? message : quoted);
}

constexpr std::size_t kKeptProblems = 50;
constexpr std::size_t kKeptBytes = 4096;

struct Problems {
  std::mutex mutex;
  std::deque<LoggedProblem> latest;
};

Problems& problems() {
  static auto* const instance = new Problems;
  return *instance;
}

void log_problem(spdlog::level::level_enum level, std::string_view message) {
  write_line(level, message);
  const std::lock_guard lock(problems().mutex);
  std::deque<LoggedProblem>& latest = problems().latest;
  latest.push_back({std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()),
                    level == spdlog::level::err, std::string(message.substr(0, kKeptBytes))});
  if (latest.size() > kKeptProblems) latest.pop_front();
}

}  // namespace

void log_only_problems() { logger().set_level(spdlog::level::warn); }

void log_as_json(void (*quote)(const std::string& text, std::string& out)) {
  for (spdlog::logger* const one : {&logger(), &last_logger}) {
    one->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                     spdlog::pattern_time_type::utc);
  }
  quote_message = quote;
}

void log_info(std::string_view message) { write_line(spdlog::level::info, message); }
void log_warning(std::string_view message) { log_problem(spdlog::level::warn, message); }
void log_error(std::string_view message) { log_problem(spdlog::level::err, message); }

void exit_with_error(std::string_view message) {
  static std::mutex first;
  first.lock();
  const char* const quote = quote_message.load() != nullptr ? "\"" : "";
  last_logger.error("{0}{1}{0}", quote, message);
  std::_Exit(1);
}

std::vector<LoggedProblem> recent_problems() {
  const std::lock_guard lock(problems().mutex);
  return {problems().latest.begin(), problems().latest.end()};
}

}  // namespace tine::detail
