#include "api.hpp"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <charconv>
#include <future>
#include <ranges>

#include "prometheus.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"
#include "tine/formats/json.hpp"

namespace tine::detail {

BOOST_DESCRIBE_STRUCT(ConsoleJob, (), (name, state, restarts))

namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string_view>;

constexpr Duration kMaxTimeout = 60s;
constexpr Duration kScrapeTimeout = 5s;
constexpr std::uint32_t kUsualRowLimit = 100'000;

struct PlannedOperator {
  std::string name;
  std::vector<std::size_t> inputs;
  std::size_t stage = 0;
  bool shuffles = false;
  std::optional<std::string> function;
};
BOOST_DESCRIBE_STRUCT(PlannedOperator, (), (name, inputs, stage, shuffles, function))

class Parameters {
 public:
  /// Refuses any but those of a read, and the `own` of this route.
  Parameters(const HttpRequest& request, Names own) : given_(request.parameters) {
    own.insert(own.end(), {"after", "seen", "timeout"});
    for (const auto& [name, value] : given_) {
      if (std::ranges::count(own, name) == 0) {
        throw Error(fmt::format("the parameter {} does not belong here; these do: {}",
                                excerpt(name), fmt::join(own, ", ")));
      }
    }
  }

  std::vector<std::string> all(const std::string& name) const {
    std::vector<std::string> values;
    for (auto [at, end] = given_.equal_range(name); at != end; ++at) values.push_back(at->second);
    return values;
  }

  std::string text(const std::string& name) const {
    if (given_.count(name) > 1) throw Error(fmt::format("give the parameter {} only once", name));
    return given_.contains(name) ? given_.find(name)->second : "";
  }

  template <class T>
  T number(const std::string& name, T otherwise) const {
    if (!given_.contains(name)) return otherwise;
    const std::string digits = text(name);
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, otherwise) != std::from_chars_result{end, {}}) {
      throw Error(fmt::format("{} must be a whole number, not {}", name, excerpt(digits)));
    }
    return otherwise;
  }

  ReadOptions read_options() const {
    ReadOptions options{number<TxId>("seen", 0), all("after")};
    if (given_.contains("timeout")) options.timeout = parse_duration(text("timeout"));
    if (options.timeout > kMaxTimeout) throw Error("timeout must be at most 60s");
    return options;
  }

 private:
  const std::multimap<std::string, std::string>& given_;
};

template <class T>
std::string json_of(const T& value) {
  std::string text;
  dump_json(value, text);
  return text;
}

HttpReply listed(const QueryReply& reply, std::string_view label, const std::string& more = "") {
  return {fmt::format("{{\"txid\":{},\"{}\":[{}]{}}}\n", reply.txid, label,
                      fmt::join(reply.rows, ","), more)};
}

HttpReply read_state(QueryService& job, const std::string& state, const HttpRequest& request) {
  if (request.parameters.contains("top")) {
    const Parameters given(request, {"top", "by"});
    return listed(job.top(state, given.number<std::uint32_t>("top", 0), given.text("by"),
                          given.read_options()),
                  "rows");
  }
  if (request.parameters.contains("key")) {
    const Parameters given(request, {"key"});
    return listed(job.get(state, given.all("key"), given.read_options()), "values");
  }
  const Parameters given(request, {"key", "top", "prefix", "from", "to", "limit", "page"});
  ScanRange range{given.text("prefix"), given.text("from"), given.text("to")};
  range.limit = given.number("limit", range.limit);
  try {
    range.page = boost::algorithm::unhex(given.text("page"));
  } catch (const boost::algorithm::hex_decode_error&) {
    throw Error("that is not a page; pass the next_page of the reply before, unchanged");
  }
  const QueryReply reply = job.scan(state, range, given.read_options());
  const std::string next = boost::algorithm::hex_lower(reply.next_page);
  return listed(reply, "rows", next.empty() ? "" : ",\"next_page\":" + json_of(next));
}

Status parsed(const QueryReply& status) { return from_reply_json<Status>(status.rows.at(0)); }

HttpReply part_of_status(const QueryReply& reply, std::string_view part) {
  if (part == "status") return {reply.rows.at(0) + '\n'};
  const Status status = parsed(reply);
  if (part == "errors") {
    return {fmt::format("{{\"errors\":{},\"replays\":{},\"dead_letters\":{}}}\n",
                        json_of(status.recent.errors), json_of(status.recent.replays),
                        json_of(status.recent.dead_letters))};
  }
  if (part == "metrics") {
    return {fmt::format("{{\"txid\":{},\"lag\":{},\"counters\":{},\"workers\":{}}}\n", status.txid,
                        json_of(status.lag), json_of(status.counters), json_of(status.workers))};
  }
  std::vector<PlannedOperator> operators;
  for (const OperatorStatus& one : status.operators) {
    operators.push_back({one.name, one.inputs, one.stage, one.shuffles, one.function});
  }
  return {fmt::format("{{\"operators\":{}}}\n", json_of(operators))};
}

int status_for(Reason reason) {
  switch (reason) {
    case Reason::not_found:
      return 404;
    case Reason::stopping:
    case Reason::busy:
      return 503;
    case Reason::timed_out:
      return 504;
    default:
      return 400;
  }
}

std::shared_ptr<QueryService> service_of(ConsoleJobs& jobs, const std::string& name) {
  if (std::ranges::count(jobs.jobs(), name, &ConsoleJob::name) == 0) {
    throw HttpError(404, fmt::format("there is no job {}; /api/jobs lists them", excerpt(name)));
  }
  try {
    return jobs.service(name);
  } catch (const Error& error) {
    throw HttpError(503, error.what());
  }
}

/// `path` is what follows the job's name.
HttpReply ask_job(const std::function<QueryService&()>& job, std::span<const std::string> path,
                  const HttpRequest& request) {
  if (path.size() == 2 && path[0] == "functions") {
    require_method(request, "POST");
    const Parameters given(request, {"limit"});
    return listed(job().call(path[1], request.body, given.number("limit", kUsualRowLimit),
                             given.read_options()),
                  "rows");
  }
  if (path.size() == 1 && path[0] == "sql") {
    require_method(request, "POST");
    const QueryReply reply = job().sql(request.body, Parameters(request, {}).read_options());
    return listed(reply, "rows", ",\"columns\":" + json_of(reply.columns));
  }
  require_method(request, "GET");
  if (path.size() == 2 && path[0] == "states") return read_state(job(), path[1], request);
  if (path.empty()) {
    return {job().describe(Parameters(request, {}).read_options()).rows.at(0) + '\n'};
  }
  if (path.size() == 1 &&
      std::ranges::count(Names{"status", "plan", "metrics", "errors"}, path[0]) > 0) {
    return part_of_status(job().status(Parameters(request, {}).read_options()), path[0]);
  }
  throw HttpError(404,
                  "a job has status, plan, metrics, errors, sql, states/NAME and functions/NAME");
}

HttpReply scrape(ConsoleJobs& jobs) {
  const std::vector<ConsoleJob> all = jobs.jobs();
  std::vector<std::future<Status>> asked;
  for (const ConsoleJob& job : all) {
    asked.push_back(std::async(std::launch::async, [&jobs, name = job.name] {
      return parsed(jobs.service(name)->status({.timeout = kScrapeTimeout}));
    }));
  }
  std::map<std::string, std::optional<Status>> statuses;
  for (std::size_t at = 0; at < all.size(); ++at) {
    try {
      statuses[all[at].name] = asked[at].get();
    } catch (const Error&) {
      statuses[all[at].name] = std::nullopt;
    }
  }
  return {prometheus_text(all, statuses), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace

void require_method(const HttpRequest& request, std::string_view method) {
  if (request.method != method) throw HttpError(405, fmt::format("this takes only {}", method));
}

HttpReply answer_api(const HttpRequest& request, ConsoleJobs& jobs) {
  std::vector<std::string> path;
  for (const auto& part : std::views::split(request.path, '/')) {
    if (!part.empty()) path.emplace_back(part.begin(), part.end());
  }
  if (request.path == "/metrics") {
    require_method(request, "GET");
    return scrape(jobs);
  }
  if (path.size() < 2 || path[1] != "jobs") throw HttpError(404, "the API begins at /api/jobs");
  if (path.size() == 2) {
    require_method(request, "GET");
    return {fmt::format("{{\"jobs\":{}}}\n", json_of(jobs.jobs()))};
  }
  std::shared_ptr<QueryService> service;
  try {
    return ask_job([&]() -> QueryService& { return *(service = service_of(jobs, path[2])); },
                   std::span(path).subspan(3), request);
  } catch (const Unreachable& error) {
    throw HttpError(503, error.what());
  } catch (const Refusal& refusal) {
    throw HttpError(status_for(refusal.reason()), refusal.what());
  }
}

}  // namespace tine::detail
