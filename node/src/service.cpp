#include "service.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "launch.hpp"
#include "process_log.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/node_client.hpp"
#include "tine/detail/shard.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

using detail::JobCall;
using detail::JobInfo;

constexpr auto kPoll = std::chrono::milliseconds(20);
constexpr std::size_t kLongestName = 64;
/// The rest of a ZooKeeper value is for what the leader adds.
constexpr std::size_t kMaxTableBytes = 700'000;
constexpr std::uint64_t kMaxLogBytes = std::uint64_t{8} << 20;

void check_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kLongestName && std::ranges::all_of(name, is_plain) &&
      std::isalnum(name.front()) != 0) {
    return;
  }
  throw Error(
      fmt::format("{} cannot name a job: use up to {} letters, digits, '-', '_' and '.', "
                  "and begin with a letter or digit",
                  detail::in_quotes(name.substr(0, 100)), kLongestName));
}

void check_size(const Table& table) {
  if (stored(table).size() <= kMaxTableBytes) return;
  throw Error("the table of jobs is full; delete a job, or move flags into a --config file");
}

void check_is_settled(const JobRecord& job) {
  if (job.phase == Phase::running) return;
  job.check_is_not_killed();
  throw Error(job.name + " is in the middle of another change; try again when that has ended");
}

/// For how many more processes the nodes have room.
std::uint64_t room_in(const Overview& overview) {
  std::uint64_t free = 0;
  for (const NodeStatus& node : overview.nodes) {
    free += node.max_processes - std::min(node.max_processes, overview.table.used(node.id));
  }
  return free - std::min<std::uint64_t>(free, overview.table.used(""));
}

/// Gives the job at least this many places.
void grow(const Overview& overview, JobRecord& job, std::uint64_t processes) {
  if (processes <= job.places.size()) return;
  const std::uint64_t free = room_in(overview);
  if (const std::uint64_t needed = processes - job.places.size(); needed > free) {
    throw Error(
        fmt::format("{} needs {} more processes, and the nodes have room for {}; add a node, "
                    "raise a node's --max-processes, or kill a job",
                    job.name, needed, free));
  }
  while (job.places.size() < processes) job.places.push_back({++job.last_number});
}

Request new_request(const JobCall& call) { return {random_hex(8), wall_time() + call.timeout}; }

std::string state_of(const Overview& overview, const JobRecord& job) {
  if (job.is_ending()) return job.phase == Phase::killed ? "killed" : "stopping";
  if (job.phase == Phase::rebalancing) return "rebalancing";
  if (job.phase != Phase::running) return job.run == job.submitted_run ? "starting" : "upgrading";
  if (!overview.trouble(job).empty()) return "degraded";
  return job.active ? "running" : "inactive";
}

detail::ProcessInfo info_of(const Overview& overview, const JobRecord& job, const Place& place) {
  constexpr std::array kStates{"starting", "running", "restarting", "stopping"};
  const NodeStatus* node = overview.node(place.node);
  if (node == nullptr) return {place.number, "", place.node.empty() ? "waiting" : "lost"};
  const ProcessStatus* status = overview.process(job, place);
  if (status == nullptr) return {place.number, node->address, "waiting"};
  return {place.number,
          node->address,
          kStates.at(std::size_t(status->state)),
          status->pid,
          status->address,
          status->restarts,
          status->resident_bytes,
          status->failure};
}

JobInfo info_of(const Overview& overview, const JobRecord& job) {
  const Release& release = job.release;
  JobInfo info{job.name,          state_of(overview, job), job.workers,
               job.standbys,      release.version,         release.entry,
               release.arguments, memory_limit_of(release)};
  for (const Place& place : job.places) info.processes.push_back(info_of(overview, job, place));
  std::ranges::sort(info.processes, {}, &detail::ProcessInfo::number);
  info.note = job.note;
  if (job.fallback && job.phase == Phase::running) {
    info.note =
        fmt::format("If a process ends before this version's first commit, version {} runs again.",
                    job.fallback->version);
  }
  return info;
}

}  // namespace

std::shared_ptr<detail::QueryService> Service::job(const std::string& name) {
  return routed_job(site_, roster_, *this, name);
}

std::uint64_t Service::upload(const std::string& sha256, std::uint64_t size, std::uint64_t offset,
                              const std::string& chunk, Duration /*timeout*/) {
  return site_.bundles->upload(sha256, size, offset, chunk);
}

JobInfo Service::submit(const detail::Bundle& bundle, std::uint32_t workers, std::uint32_t standbys,
                        const JobCall& call) {
  check_name(call.job);
  if (workers < 1 || workers > detail::kMaxShards) {
    throw Error(fmt::format("a job has from 1 to {} workers", detail::kMaxShards));
  }
  Overview trial = *roster_.read();
  JobRecord wanted{.name = call.job, .id = call.job + "-" + random_hex(6), .workers = workers};
  Release release = release_of(site_, bundle);
  if (const JobRecord* const killed = trial.table.find(call.job)) {
    // It starts in the layout that its state has.
    wanted = {.name = call.job,
              .id = killed->id,
              .workers = killed->workers,
              .run = killed->run + 1,
              .last_number = killed->last_number,
              .submitted_run = killed->run + 1};
    release.version = killed->release.version + 1;
  }
  wanted.release = std::move(release);
  wanted.standbys = standbys;
  wanted.request = new_request(call);
  const auto add = [&](Overview& overview) {
    Table& table = overview.table;
    const JobRecord* const old = table.find(call.job);
    if (old != nullptr && old->phase != Phase::killed) {
      throw Error(fmt::format("there is a job {} already; upgrade it, or kill it first", call.job));
    }
    if (old == nullptr ? wanted.run != 1 : old->id != wanted.id || old->run + 1 != wanted.run) {
      throw Error(call.job + " was changed while it was checked; try again");
    }
    std::erase_if(table.jobs, [&](const JobRecord& job) { return job.name == call.job; });
    JobRecord job = wanted;
    grow(overview, job, std::uint64_t{std::max(workers, job.workers)} + standbys);
    table.enter(job, Phase::starting);
    table.jobs.insert(std::ranges::upper_bound(table.jobs, job.name, {}, &JobRecord::name), job);
    check_size(table);
  };
  add(trial);
  if (const std::string failure = check(wanted, wanted.request.deadline); !failure.empty()) {
    throw Error(fmt::format("{} did not start: {}", call.job, failure));
  }
  roster_.change(add);
  detail::log_info(call.job + " is submitted");
  await(wanted.request);
  // Its processes start inactive, and only their own nodes activate them.
  await_obedience(call.job, wanted.request.deadline);
  return wanted.workers == workers ? describe_job(call) : rebalance(workers, call);
}

JobInfo Service::upgrade(const detail::Bundle& bundle, bool keep_arguments, const JobCall& call) {
  const Request request = new_request(call);
  const auto before = roster_.read();
  const JobRecord& old = before->table.at(call.job);
  check_is_settled(old);
  for (const Place& place : old.places) {
    if (before->node(place.node) != nullptr) continue;
    throw Error(
        fmt::format("{} was not upgraded, since process {} has no node that is up; bring that node "
                    "back, or add one",
                    call.job, place.number));
  }
  detail::Bundle complete = bundle;
  if (keep_arguments)
    complete.arguments =
        upgraded_flags(old.release.arguments, bundle.arguments, old.release.version + 1);
  if (complete.memory_limit == 0) complete.memory_limit = old.release.memory_limit;
  JobRecord wanted = old;
  wanted.release = release_of(site_, complete, bundle.files.empty() ? &old.release : nullptr);
  wanted.release.version = old.release.version + 1;
  if (const std::string failure = check(wanted, request.deadline); !failure.empty()) {
    throw Error(fmt::format(
        "{} was not upgraded, and runs on as it was: {}{}", call.job, failure,
        keep_arguments
            ? ""
            : "\nThese flags would replace all that it has; to keep the others, give --add-flags"));
  }
  const Mark mark = site_.mark_of(old);
  roster_.change([&](Overview& overview) {
    JobRecord& job = overview.table.at(call.job);
    check_is_settled(job);
    if (job.id != old.id || job.run != old.run) {
      throw Error(call.job + " was changed while the new version was checked; try again");
    }
    job.fallback = std::exchange(job.release, wanted.release);
    job.note.clear();
    job.request = request;
    const bool rolls = mark.build != 0 && runs_beside_another(job.release) &&
                       overview.trouble(job).empty() && room_in(overview) >= job.places.size();
    overview.table.enter(job, rolls ? Phase::rolling : Phase::swapping);
    if (rolls) {
      job.mark = mark;
      job.retiring = std::exchange(job.places, {});
      grow(overview, job, job.retiring.size());
    }
    check_size(overview.table);
  });
  detail::log_info(fmt::format("{} goes to version {}", call.job, wanted.release.version));
  await(request);
  return describe_job(call);
}

JobInfo Service::rebalance(std::uint32_t workers, const JobCall& call) {
  const Request request = new_request(call);
  roster_.change([&](Overview& overview) {
    JobRecord& job = overview.table.at(call.job);
    check_is_settled(job);
    job.request = request;
    job.request.workers = workers != 0 ? workers : job.workers;
    grow(overview, job, std::uint64_t{job.request.workers} + job.standbys);
    overview.table.enter(job, Phase::rebalancing);
  });
  detail::log_info(call.job + " is being rebalanced");
  await(request);
  return describe_job(call);
}

void Service::kill(const JobCall& call) {
  end(call, Phase::stopping);
  detail::log_info(call.job + " is killed, and its state is kept");
}

void Service::delete_job(const JobCall& call) {
  end(call, Phase::deleting);
  detail::log_info(call.job + " is deleted, with its state");
}

void Service::end(const JobCall& call, Phase phase) {
  Request request;
  roster_.change([&](Overview& overview) {
    JobRecord& job = overview.table.at(call.job);
    const Phase next = job.phase == Phase::deleting ? job.phase : phase;
    if (job.phase != next || !job.request.failure.empty()) {
      // The new layout of a rebalance may have landed.
      job.workers = std::max(job.workers, job.request.workers);
      job.fallback.reset();
      overview.table.conclude(job, job.request.failure.empty() ? job.name + " was killed meanwhile"
                                                               : job.request.failure);
      job.request = new_request(call);
      overview.table.enter(job, next);
    }
    request = job.request;
  });
  await(request);
}

void Service::set_active(bool active, const JobCall& call) {
  const Time deadline = wall_time() + call.timeout;
  roster_.change([&](Overview& overview) {
    JobRecord& job = overview.table.at(call.job);
    job.check_is_not_killed();
    job.active = active;
  });
  detail::log_info(call.job + (active ? " is activated" : " is deactivated"));
  if (await_obedience(call.job, deadline) != active) {
    throw Error("another call has just done the opposite");
  }
}

bool Service::await_obedience(const std::string& name, Time deadline) const {
  for (auto overview = roster_.read();; overview = roster_.latest()) {
    const JobRecord& job = overview->table.at(name);
    const bool active = job.active;
    const auto lags = [&](const Place& place) {
      const ProcessStatus* status = overview->process(job, place);
      return status != nullptr && status->pid != 0 && status->active != active;
    };
    const auto is_away = [&](const Place& place) {
      return !place.node.empty() && overview->node(place.node) == nullptr;
    };
    // One inactive process pauses the whole job.
    const bool out_of_reach = active ? std::ranges::any_of(job.places, is_away)
                                     : std::ranges::all_of(job.places, is_away);
    if (std::ranges::none_of(job.places, lags) && !out_of_reach) return active;
    if (wall_time() > deadline || site_.stopping) {
      throw Error("not every process has obeyed yet; its node goes on telling it, once that is up");
    }
    std::this_thread::sleep_for(kPoll);
  }
}

std::string Service::check(const JobRecord& job, Time deadline) {
  const std::shared_lock running(checks_);
  site_.refuse_if_stopping();
  return run_check(site_, job, deadline);
}

void Service::await(const Request& request) const {
  while (wall_time() < request.deadline + detail::kUndoPatience && !site_.stopping) {
    const auto overview = roster_.latest();
    for (const Outcome& outcome : overview->table.outcomes) {
      if (outcome.request != request.id) continue;
      if (outcome.failure.empty()) return;
      throw Error(outcome.failure);
    }
    std::this_thread::sleep_for(kPoll);
  }
  throw Error("this node has not learnt the outcome, and the request stands; see `tine list`");
}

detail::Listing Service::list_jobs(Duration /*timeout*/) {
  const auto overview = roster_.read();
  detail::Listing listing{.delta_log = site_.options.log};
  for (const JobRecord& job : overview->table.jobs) listing.jobs.push_back(info_of(*overview, job));
  for (const NodeStatus& node : overview->nodes) {
    listing.nodes.push_back(
        {node.address, listing.nodes.empty(), node.max_processes, overview->table.used(node.id)});
  }
  return listing;
}

JobInfo Service::describe_job(const JobCall& call) {
  const auto overview = roster_.read();
  return info_of(*overview, overview->table.at(call.job));
}

std::vector<detail::LogTail> Service::logs(std::uint32_t process, std::uint32_t lines,
                                           const JobCall& call) {
  const auto overview = roster_.read();
  const JobRecord& job = overview->table.at(call.job);
  job.check_is_not_killed();
  const std::uint64_t most =
      kMaxLogBytes / (process != 0 ? 1 : std::max<std::size_t>(job.places.size(), 1));
  std::vector<detail::LogTail> tails;
  for (const Place& place : job.places) {
    if (process != 0 && place.number != process) continue;
    const NodeStatus* node = overview->node(place.node);
    detail::LogTail& tail = tails.emplace_back(detail::LogTail{place.number});
    if (node == nullptr) continue;
    tail.node = node->address;
    try {
      tail.text =
          node->id == site_.id
              ? log_tail(log_in(site_.directory_of(job.id, place.number)), lines, most)
              : detail::node_client(detail::parse_endpoint(node->address), site_.tls, site_.token())
                    ->logs(place.number, lines, call)
                    .at(0)
                    .text;
      tail.text.erase(0, tail.text.size() - std::min(tail.text.size(), most));
    } catch (const Error& error) {
      if (process != 0) throw;
      tail.text = fmt::format("tine node: cannot fetch this log: {}\n", error.what());
    }
  }
  if (tails.empty()) {
    throw Error(fmt::format("{} has no process {}; `tine describe` lists them", job.name, process));
  }
  std::ranges::sort(tails, {}, &detail::LogTail::process);
  return tails;
}

std::vector<detail::ConsoleJob> Service::jobs() {
  const auto overview = roster_.latest();
  std::vector<detail::ConsoleJob> all;
  for (const JobRecord& job : overview->table.jobs) {
    if (job.phase == Phase::killed) continue;
    const JobInfo info = info_of(*overview, job);
    std::uint32_t restarts = 0;
    for (const detail::ProcessInfo& process : info.processes) restarts += process.restarts;
    // A sum that dips while a node is away would look like new restarts when it is back.
    const bool known = std::ranges::all_of(
        job.places, [&](const Place& place) { return overview->process(job, place) != nullptr; });
    all.push_back({job.name, info.state, known ? std::optional(restarts) : std::nullopt});
  }
  return all;
}

/// A page or a scrape of all jobs must not wait for one that is down.
std::shared_ptr<detail::QueryService> Service::service(const std::string& name) {
  const auto overview = roster_.latest();
  const JobRecord& wanted = overview->table.at(name);
  if (overview->addresses(wanted, site_.id).empty()) throw Error(overview->trouble(wanted));
  return job(name);
}

}  // namespace tine::node
