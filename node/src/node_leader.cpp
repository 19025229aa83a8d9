#include "node_leader.hpp"

#include <algorithm>
#include <thread>

#include "tine/detail/kafka_erasure.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/status.hpp"
#include "tine/detail/zookeeper_erasure.hpp"
#include "tine/formats/json.hpp"

namespace tine::node {
namespace {

using namespace std::chrono_literals;

constexpr Duration kAttempt = 3s;
/// How long a new version must last, once its state can be read.
constexpr Duration kFirstBatches = 2s;
constexpr auto kBetweenAttempts = 100ms;
constexpr auto kBetweenSweeps = 10min;
/// It leaves the node that waits for the outcome time to pass it on.
constexpr Duration kUndoTime = detail::kUndoPatience - 30s;

template <class Future>
bool is_ready(const Future& future) {
  return future.wait_for(0s) == std::future_status::ready;
}

std::ptrdiff_t count_on(const JobRecord& job, const std::string& node) {
  return std::ranges::count(job.places, node, &Place::node);
}

/// Of the nodes with room: that with the least of this job, and then of all. May be null.
const NodeStatus* emptiest(const Overview& overview, const JobRecord& job) {
  const auto load = [&](const NodeStatus& node) {
    return std::pair(count_on(job, node.id), overview.table.used(node.id));
  };
  const NodeStatus* best = nullptr;
  for (const NodeStatus& node : overview.nodes) {
    if (overview.table.used(node.id) >= node.max_processes) continue;
    if (best == nullptr || load(node) < load(*best)) best = &node;
  }
  return best;
}

/// The newest place on the node that has the most of this job.
std::vector<Place>::iterator most_crowded(JobRecord& job) {
  return std::ranges::max_element(job.places, {}, [&](const Place& place) {
    return std::tuple(place.node.empty(), count_on(job, place.node), place.number);
  });
}

void move_to(JobRecord& job, Place& place, const NodeStatus& node) {
  if (!place.node.empty()) place.number = ++job.last_number;
  place.node = node.id;
  detail::log_info(
      fmt::format("process {} of {} goes to {}", place.number, job.name, node.address));
}

void even_out(const Overview& overview, JobRecord& job) {
  while (const NodeStatus* target = emptiest(overview, job)) {
    Place& place = *most_crowded(job);
    if (count_on(job, place.node) <= count_on(job, target->id) + 1) return;
    move_to(job, place, *target);
  }
}

void shrink(JobRecord& job, std::size_t processes) {
  while (job.places.size() > processes) job.places.erase(most_crowded(job));
}

/// On the nodes that are up.
bool has_stopped(const Overview& overview, const JobRecord& job) {
  return std::ranges::all_of(overview.nodes, [&](const NodeStatus& node) {
    return node.revision >= job.since &&
           std::ranges::count(node.processes, job.id, &ProcessStatus::job) == 0;
  });
}

/// Why a process of the current run has ended, or empty if none has.
std::string failure_of(const Overview& overview, const JobRecord& job) {
  for (const Place& place : job.places) {
    const ProcessStatus* status = overview.process(job, place);
    if (status == nullptr || status->run != job.run || status->failure.empty()) continue;
    return fmt::format("process {} on {} {}", place.number, overview.node(place.node)->address,
                       status->failure);
  }
  return "";
}

bool is_overdue(const JobRecord& job) { return wall_time() > job.request.deadline; }

void finish(Table& table, JobRecord& job, std::string failure) {
  table.enter(job, Phase::running);
  table.conclude(job, std::move(failure));
}

/// Ends the trial too. The table has room for little more than the cause's first line.
void settle(Table& table, JobRecord& job, std::string failure) {
  job.fallback.reset();
  if (!failure.empty()) {
    job.note = fmt::format("The latest upgrade failed: {}; see `tine logs`.",
                           failure.substr(0, std::min(failure.find(":\n"), failure.find('\n'))));
  }
  finish(table, job, std::move(failure));
}

void undo(Table& table, JobRecord& job, Phase phase, std::string failure) {
  detail::log_warning(failure);
  job.request.failure = std::move(failure);
  job.request.deadline = wall_time() + kUndoTime;
  if (job.fallback) job.release = *std::exchange(job.fallback, std::nullopt);
  table.enter(job, phase);
}

/// The new version's processes are stopped, and those of the old one are the job's again.
void unroll(Table& table, JobRecord& job, std::string failure) {
  const Release tried = job.release;
  job.places = job.retiring;
  --job.run;
  undo(table, job, Phase::unrolling, std::move(failure));
  job.fallback = tried;
}

bool may_pass(const Error& error) {
  return has_left(error) || detail::reason_of(error) == detail::Reason::timed_out;
}

std::optional<std::string> try_rescale(const Site& site, const std::string& address,
                                       std::uint32_t workers) {
  try {
    site.connect(address)->rescale(workers, {.timeout = kAttempt});
    return "";
  } catch (const Error& error) {
    if (may_pass(error)) return std::nullopt;
    return error.what();
  }
}

/// Whether it has committed, or has found nothing to read.
bool has_worked(const detail::Status& status, bool has_committed) {
  if (status.problem) return false;
  const auto has_read = [&](const detail::SourceStatus& source) {
    return status.operators.at(source.operator_index).load.records_in > 0;
  };
  return has_committed ||
         (status.lag.value_or(0) == 0 && std::ranges::none_of(status.sources, has_read));
}

/// A migration commits batches too. Any read of rows waits until it has taken effect, even one that
/// is then refused for naming no state.
std::optional<std::string> try_proof(const Site& site, const std::string& address,
                                     const JobRecord& record) {
  const auto job = site.connect(address);
  try {
    job->get("", {}, {.timeout = kAttempt});
  } catch (const Error& error) {
    if (may_pass(error)) return std::nullopt;
  }
  std::this_thread::sleep_for(kFirstBatches);
  const std::string row = job->status({.timeout = kAttempt}).rows.at(0);
  const bool has_committed = site.mark_of(record).has_committed_since(record.mark);
  if (!has_worked(detail::from_reply_json<detail::Status>(row), has_committed)) return std::nullopt;
  return "";
}

/// What cannot be deleted now is left behind, with a warning.
void erase_state(const Site& site, const JobRecord& job) {
  const auto attempt = [&](const std::function<void()>& erase) {
    try {
      erase();
    } catch (const std::exception& error) {
      detail::log_warning(fmt::format("{} leaves something behind: {}", job.id, error.what()));
    }
  };
  attempt([&] { detail::erase_zookeeper_path(site.cluster_of(job), site.zookeeper()); });
  const detail::Location snapshots = site.snapshots_of(job);
  attempt([&] {
    // A job makes the folder HOME/UUID before it makes its log.
    for (const std::string& home : snapshots.folders()) {
      for (const std::string& uuid : (snapshots / home).folders())
        detail::erase_kafka_log(site.options.log, {site.options.kafka_properties}, uuid);
    }
  });
  attempt([&] {
    for (const auto& [name, size] : snapshots.objects()) snapshots.remove(name);
    if (const auto folder = snapshots.local()) fs::remove_all(*folder);
  });
}

}  // namespace

void NodeLeader::step(Overview& overview) {
  std::erase_if(absent_since_, [&](const auto& entry) { return overview.node(entry.first); });
  std::vector<JobRecord>& jobs = overview.table.jobs;
  for (auto job = jobs.begin(); job != jobs.end();) {
    if (!job->is_ending()) place(overview, *job);
    bool removed = false;
    switch (job->phase) {
      case Phase::running:
        if (job->fallback) advance_proof(overview, *job);
        break;
      case Phase::starting:
        advance_start(overview, *job);
        break;
      case Phase::proving:
        advance_proof(overview, *job);
        break;
      case Phase::swapping:
        advance_swap(overview, *job);
        break;
      case Phase::rolling:
        advance_roll(overview, *job);
        break;
      case Phase::unrolling:
        advance_unroll(overview, *job);
        break;
      case Phase::rebalancing:
        advance_rebalance(overview, *job);
        break;
      case Phase::stopping:
        advance_stop(overview, *job);
        break;
      case Phase::killed:
        break;
      case Phase::deleting:
        removed = advance_deletion(overview, *job);
    }
    job = removed ? jobs.erase(job) : job + 1;
  }
  std::erase_if(errands_, [](const auto& entry) {
    return !entry.second.wanted && is_ready(entry.second.attempt);
  });
  for (auto& [key, errand] : errands_) errand.wanted = false;
  sweep_bundles(overview.table);
}

/// A node that is only restarting finds its processes still running, so it is given time.
bool NodeLeader::is_gone(const Overview& overview, const std::string& node) {
  if (overview.node(node) != nullptr) return false;
  const auto since = absent_since_.try_emplace(node, Clock::now()).first->second;
  return Clock::now() - since >= site_.options.move_after;
}

void NodeLeader::place(Overview& overview, JobRecord& job) {
  for (Place& place : job.places) {
    if (!place.node.empty() && !is_gone(overview, place.node)) continue;
    if (const NodeStatus* node = emptiest(overview, job)) move_to(job, place, *node);
  }
}

void NodeLeader::advance_start(Overview& overview, JobRecord& job) {
  Table& table = overview.table;
  const std::string& undone = job.request.failure;
  std::string trouble = failure_of(overview, job);
  if (trouble.empty()) {
    trouble = overview.trouble(job);
    if (trouble.empty() && !undone.empty()) {
      return settle(table, job,
                    fmt::format("{}\nVersion {} runs again.", undone, job.release.version));
    }
    if (trouble.empty()) {
      return job.fallback && job.active ? table.enter(job, Phase::proving) : finish(table, job, "");
    }
    if (!is_overdue(job)) return;
    trouble = "the time ran out, and " + trouble;
  }
  const std::string failure =
      fmt::format("{}{}version {} of {} did not start: {}", undone, undone.empty() ? "" : "\nThen ",
                  job.release.version, job.name, trouble);
  if (job.fallback) {
    undo(table, job, Phase::swapping, failure);
  } else if (job.run == job.submitted_run) {
    undo(table, job, job.run == 1 ? Phase::deleting : Phase::stopping,
         fmt::format("{} did not start: {}", job.name, trouble));
  } else {
    settle(table, job, failure);
  }
}

/// A migration runs, and the first batch, only once the new version is active. The request does not
/// wait for that if the job is inactive, nor past its deadline, but the trial goes on.
void NodeLeader::advance_proof(Overview& overview, JobRecord& job) {
  Table& table = overview.table;
  if (const std::string failure = failure_of(overview, job); !failure.empty()) {
    const Release tried = job.release;
    const std::string cause =
        fmt::format("version {} of {} failed as it began: {}", tried.version, job.name, failure);
    if (!job.retiring.empty()) return unroll(table, job, cause);
    undo(table, job, Phase::swapping, cause);
    // It may have committed what the old version cannot go on from.
    job.fallback = tried;
    return;
  }
  const bool all_active = std::ranges::all_of(job.places, [&](const Place& place) {
    const ProcessStatus* status = overview.process(job, place);
    return status != nullptr && status->state == ProcessState::running && status->active == true;
  });
  if (all_active &&
      errand(job, "proof",
             std::bind_front(try_proof, std::cref(site_),
                             overview.process(job, job.places.front())->address, job))) {
    return settle(table, job, "");
  }
  if (job.phase != Phase::proving) return;
  if (!job.active) {
    finish(table, job, "");
  } else if (is_overdue(job)) {
    finish(table, job,
           fmt::format("the time ran out before version {} of {} had made its first commit. It "
                       "runs on, and may still be migrating its state. If it fails first, version "
                       "{} runs again",
                       job.release.version, job.name, job.fallback->version));
  }
}

/// The job's own processes agree on the switch, so this only watches.
void NodeLeader::advance_roll(Overview& overview, JobRecord& job) {
  std::string trouble = failure_of(overview, job);
  if (trouble.empty()) {
    trouble = overview.trouble(job);
    const auto look = [&site = site_, job]() -> Verdict {
      const Mark mark = site.mark_of(job);
      return mark.catalog && mark.build != job.mark.build ? Verdict("") : std::nullopt;
    };
    if (trouble.empty() && errand(job, "switch", look))
      return overview.table.enter(job, Phase::proving);
    if (!is_overdue(job)) return;
    trouble =
        "the time ran out, and " + (trouble.empty() ? "it had yet to copy the state" : trouble);
  }
  unroll(overview.table, job,
         fmt::format("version {} of {} did not start: {}", job.release.version, job.name, trouble));
}

/// The old processes take the job back by themselves, unless the new version has committed.
void NodeLeader::advance_unroll(Overview& overview, JobRecord& job) {
  const auto is_tried = [&](const ProcessStatus& one) {
    return one.job == job.id && one.run > job.run;
  };
  const bool has_stopped = std::ranges::all_of(overview.nodes, [&](const NodeStatus& node) {
    return node.revision >= job.since && std::ranges::none_of(node.processes, is_tried);
  });
  if (is_overdue(job)) return overview.table.enter(job, Phase::swapping);
  const auto look = [&site = site_, job]() -> Verdict {
    const Mark mark = site.mark_of(job);
    if (mark.way_back == job.mark.build) return std::nullopt;
    return mark.build == job.mark.build ? "" : "gone";
  };
  const Verdict verdict = has_stopped ? errand(job, "way back", look) : std::nullopt;
  if (!verdict) return;
  if (!verdict->empty()) return overview.table.enter(job, Phase::swapping);
  settle(overview.table, job,
         fmt::format("{}\nVersion {} runs again.", job.request.failure, job.release.version));
}

/// A job built with Tine 0.1 refuses another plan until the session of each older process has
/// ended.
void NodeLeader::advance_swap(Overview& overview, JobRecord& job) {
  const bool overdue = is_overdue(job);
  const bool going_back = !job.request.failure.empty();
  if (overdue && !going_back) {
    return undo(
        overview.table, job, Phase::starting,
        job.name + " was not upgraded: the time ran out before all its processes had stopped");
  }
  if (!overdue && !(has_stopped(overview, job) && has_no_members(job))) return;
  const std::optional<Mark> mark = mark_of(job);
  if (!mark) return;
  if (!going_back) {
    job.mark = *mark;
  } else if (job.fallback && (!mark->catalog || mark->catalog != job.mark.catalog ||
                              mark->birth != job.mark.birth)) {
    // The old version would take a dropped state for a new one, and migrated rows for its own.
    job.request.failure += fmt::format(
        "\nIt {} committed a change to the job's states, so version {} cannot come back.",
        mark->catalog ? "has" : "may have", job.release.version);
    job.release = *std::exchange(job.fallback, std::nullopt);
  }
  overview.table.enter(job, Phase::starting);
}

void NodeLeader::advance_rebalance(Overview& overview, JobRecord& job) {
  even_out(overview, job);
  const std::string trouble = overview.trouble(job);
  Verdict verdict;
  if (trouble.empty()) {
    verdict =
        errand(job, "rescale",
               std::bind_front(try_rescale, std::cref(site_),
                               overview.addresses(job, site_.id).front(), job.request.workers));
  }
  if (verdict && verdict->empty()) {
    job.workers = job.request.workers;
    shrink(job, job.workers + job.standbys);
    finish(overview.table, job, "");
  } else if (verdict || is_overdue(job)) {
    // The new layout may still land, and would need every process.
    finish(
        overview.table, job,
        fmt::format(
            "{} was not rebalanced: {}\nIt keeps {} processes until a rebalance ends.", job.name,
            verdict ? *verdict : "the time ran out" + (trouble.empty() ? "" : ", and " + trouble),
            job.places.size()));
  }
}

bool NodeLeader::has_ended(const Overview& overview, const JobRecord& job) {
  const bool all_up = std::ranges::all_of(job.places, [&](const Place& place) {
    return place.node.empty() || overview.node(place.node) != nullptr;
  });
  return is_overdue(job) || (has_stopped(overview, job) && (all_up || has_no_members(job)));
}

/// The next submission may have another plan, which the job refuses while an old session lasts.
void NodeLeader::advance_stop(Overview& overview, JobRecord& job) {
  if (!has_ended(overview, job) || !(is_overdue(job) || has_no_members(job))) return;
  job.places.clear();
  overview.table.enter(job, Phase::killed);
  overview.table.conclude(job, job.request.failure);
}

bool NodeLeader::advance_deletion(Overview& overview, JobRecord& job) {
  if (!has_ended(overview, job)) return false;
  const auto erase = [&site = site_, job]() -> Verdict {
    erase_state(site, job);
    return "";
  };
  if (!errand(job, "erase", erase)) return false;
  overview.table.conclude(job, job.request.failure);
  return true;
}

bool NodeLeader::has_no_members(const JobRecord& job) {
  const auto look = [&site = site_, job]() -> Verdict {
    return site.registry_of(job)->members().empty() ? Verdict("") : std::nullopt;
  };
  return errand(job, "members", look).has_value();
}

std::optional<Mark> NodeLeader::mark_of(const JobRecord& job) {
  const Verdict bytes = errand(job, "mark", [&site = site_, job]() -> Verdict {
    return detail::encoded(site.mark_of(job));
  });
  if (!bytes) return std::nullopt;
  return detail::decoded<Mark>(*bytes);
}

NodeLeader::Verdict NodeLeader::errand(const JobRecord& job, std::string_view kind,
                                       std::function<Verdict()> attempt) {
  Errand& errand = errands_[fmt::format("{} {} {}", job.id, job.since, kind)];
  errand.wanted = true;
  if (errand.attempt.valid()) {
    if (!is_ready(errand.attempt)) return std::nullopt;
    if (const Verdict& verdict = errand.attempt.get()) return verdict;
  }
  errand.attempt = std::async(std::launch::async, [attempt = std::move(attempt)]() -> Verdict {
    try {
      if (Verdict verdict = attempt()) return verdict;
    } catch (const std::exception& error) {
      detail::log_warning(error.what());
    }
    std::this_thread::sleep_for(kBetweenAttempts);
    return std::nullopt;
  });
  return std::nullopt;
}

void NodeLeader::sweep_bundles(const Table& table) {
  if (Clock::now() < next_sweep_ || (sweep_.valid() && !is_ready(sweep_))) return;
  next_sweep_ = Clock::now() + kBetweenSweeps;
  std::set<std::string> manifests;
  for (const JobRecord& job : table.jobs) {
    manifests.insert({job.release.manifest, job.fallback.value_or(job.release).manifest});
  }
  sweep_ = std::async(std::launch::async, [&site = site_, manifests] {
    try {
      site.bundles->sweep(manifests);
    } catch (const std::exception& error) {
      detail::log_warning(fmt::format("cannot delete unused bundles: {}", error.what()));
    }
  });
}

}  // namespace tine::node
