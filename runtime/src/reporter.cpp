#include "reporter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>

#include "tine/detail/lag.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

constexpr auto kInterval = std::chrono::seconds(2);
constexpr auto kUntilFormed = std::chrono::milliseconds(20);

using Seconds = std::chrono::duration<double>;

}  // namespace

Reporter::Reporter(const LatestCommit& latest, std::function<std::int64_t()> lag)
    : latest_(latest),
      lag_(std::move(lag)),
      first_(read()),
      thread_([this](const auto& stop) { report(stop); }) {}

void Reporter::finish(std::string_view outcome) {
  thread_.request_stop();
  thread_.join();
  const std::optional<Reading> reading = read();
  if (!first_ || !reading) return log_info(std::string(outcome));
  const Reading& last = *reading;
  const std::uint64_t records = last.count("records") - first_->count("records");
  log_info(fmt::format("{}: {} record{} in {:.2f} s, {}", outcome, records, records == 1 ? "" : "s",
                       Seconds(last.at - first_->at).count(), last.since(*first_)));
}

std::uint64_t Reporter::Reading::count(const std::string& counter) const {
  const auto found = counters.find(counter);
  return found == counters.end() ? 0 : found->second;
}

std::string Reporter::Reading::since(const Reading& before) const {
  const auto records = static_cast<double>(count("records") - before.count("records"));
  const double rate = records / std::max(Seconds(at - before.at).count(), 1e-6);
  std::string line = fmt::format("{:.{}f} records/s, lag {}, txid {}", rate, rate < 10 ? 1 : 0,
                                 lag == kUnknownLag ? "unknown" : std::to_string(lag), txid);
  for (const auto& [name, total] : counters) {
    if (name != "records" && total != 0) line += fmt::format(", {} {}", total, name);
  }
  return line;
}

std::optional<Reporter::Reading> Reporter::read() const {
  const Committed latest = latest_.get();
  if (!latest.view) return std::nullopt;
  return Reading{std::chrono::steady_clock::now(), latest.view->txid(), lag_(),
                 latest.progress->counters};
}

void Reporter::report(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  const auto wait = [&](auto interval) {
    return !stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); });
  };
  while (!first_ && wait(kUntilFormed)) first_ = read();
  std::optional<Reading> before = first_;
  while (before && wait(kInterval)) {
    std::optional<Reading> now = read();
    if (!now) continue;
    if (now->txid != before->txid || now->lag != before->lag) log_info(now->since(*before));
    before = std::move(now);
  }
}

}  // namespace tine::detail
