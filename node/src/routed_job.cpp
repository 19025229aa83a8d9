#include <map>
#include <thread>

#include "service.hpp"
#include "tine/detail/client_watch.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::node {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using detail::QueryClient;
using detail::QueryReply;
using detail::ReadOptions;

constexpr Duration kBetweenTries = 50ms;
constexpr std::size_t kConnectionsKept = 16;

/// Each thread serves one client, and keeps its own connections to that client's jobs.
QueryClient& connection(const Site& site, const JobRecord& job, const std::string& address) {
  thread_local std::map<std::string, std::unique_ptr<QueryClient>> kept;
  if (kept.size() > kConnectionsKept) kept.clear();
  std::unique_ptr<QueryClient>& client = kept[job.id + " " + address];
  if (!client) client = site.connect(address);
  return *client;
}

class RoutedJob final : public detail::QueryService {
 public:
  RoutedJob(const Site& site, Roster& roster, Service& service, std::string name)
      : site_(site), roster_(roster), service_(service), name_(std::move(name)) {}

  QueryReply get(const std::string& state, const std::vector<std::string>& keys,
                 const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) { return job.get(state, keys, now); });
  }

  QueryReply scan(const std::string& state, const detail::ScanRange& range,
                  const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) { return job.scan(state, range, now); });
  }

  QueryReply top(const std::string& state, std::uint32_t count, const std::string& field,
                 const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) { return job.top(state, count, field, now); });
  }

  QueryReply call(const std::string& function, const std::string& arguments,
                  std::uint32_t row_limit, const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) {
      return job.call(function, arguments, row_limit, now);
    });
  }

  QueryReply sql(const std::string& select, const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) { return job.sql(select, now); });
  }

  QueryReply describe(const ReadOptions& options) override {
    return route(options, [](auto& job, auto& now) { return job.describe(now); });
  }

  QueryReply status(const ReadOptions& options) override {
    return route(options, [](auto& job, auto& now) { return job.status(now); });
  }

  QueryReply savepoint(const std::string& directory, const ReadOptions& options) override {
    return route(options, [&](auto& job, auto& now) { return job.savepoint(directory, now); });
  }

  QueryReply set_active(bool active, const ReadOptions& options) override {
    service_.set_active(active, {name_, options.timeout});
    return {0, {fmt::format(R"({{"active":{}}})", active)}};
  }

  QueryReply rescale(std::uint32_t workers, const ReadOptions& options) override {
    const detail::JobInfo job = service_.rebalance(workers, {name_, options.timeout});
    return {0, {fmt::format(R"({{"workers":{}}})", job.workers)}};
  }

 private:
  QueryReply route(ReadOptions options,
                   const std::function<QueryReply(QueryClient&, const ReadOptions&)>& ask) {
    const Duration timeout = options.timeout;
    const auto deadline = Clock::now() + timeout;
    while (true) {
      auto overview = roster_.latest();
      if (overview->table.find(name_) == nullptr) overview = roster_.read();
      const JobRecord& job = overview->table.at(name_);
      job.check_is_not_killed();
      std::string trouble = overview->trouble(job);
      for (const std::string& address : overview->addresses(job, site_.id)) {
        options.timeout = std::chrono::ceil<Duration>(deadline - Clock::now());
        if (options.timeout <= 0ms) break;
        try {
          return ask(connection(site_, job, address), options);
        } catch (const Error& error) {
          if (!has_left(error)) throw;
          if (trouble.empty()) trouble = error.what();
        }
      }
      site_.refuse_if_stopping();
      if (Clock::now() + kBetweenTries >= deadline) {
        throw detail::Refusal(
            detail::Reason::timed_out,
            fmt::format("the query timed out after {} ms, since {} does not answer: {}",
                        timeout.count(), name_, trouble));
      }
      std::this_thread::sleep_for(kBetweenTries);
      detail::check_client_waits();
    }
  }

  const Site& site_;
  Roster& roster_;
  Service& service_;
  const std::string name_;
};

}  // namespace

std::shared_ptr<detail::QueryService> routed_job(const Site& site, Roster& roster, Service& service,
                                                 std::string name) {
  return std::make_shared<RoutedJob>(site, roster, service, std::move(name));
}

}  // namespace tine::node
