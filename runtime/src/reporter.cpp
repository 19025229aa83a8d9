#include "reporter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>

#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

constexpr auto kInterval = std::chrono::seconds(2);

using Seconds = std::chrono::duration<double>;

}  // namespace

Reporter::Reporter(const Engine& engine)
    : engine_(engine), first_(read()), thread_([this](const auto& stop) { report(stop); }) {}

void Reporter::finish(std::string_view outcome) {
  thread_.request_stop();
  thread_.join();
  const Reading last = read();
  const std::uint64_t records = last.count("records") - first_.count("records");
  log_info(fmt::format("{}: {} record{} in {:.2f} s, {}", outcome, records, records == 1 ? "" : "s",
                       Seconds(last.at - first_.at).count(), last.since(first_)));
}

std::uint64_t Reporter::Reading::count(const std::string& counter) const {
  const auto found = counters.find(counter);
  return found == counters.end() ? 0 : found->second;
}

std::string Reporter::Reading::since(const Reading& before) const {
  const auto records = static_cast<double>(count("records") - before.count("records"));
  const double rate = records / std::max(Seconds(at - before.at).count(), 1e-6);
  std::string line =
      fmt::format("{:.{}f} records/s, lag {}, txid {}", rate, rate < 10 ? 1 : 0, lag, txid);
  for (const auto& [name, total] : counters) {
    if (name != "records" && total != 0) line += fmt::format(", {} {}", total, name);
  }
  return line;
}

Reporter::Reading Reporter::read() const {
  const Committed latest = engine_.latest().get();
  return {std::chrono::steady_clock::now(), latest.view->txid(), engine_.lag(),
          latest.progress->counters};
}

void Reporter::report(const std::stop_token& stop) const {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Reading before = first_;
  while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    Reading now = read();
    if (now.txid != before.txid || now.lag != before.lag) log_info(now.since(before));
    before = std::move(now);
  }
}

}  // namespace tine::detail
