#include "records.hpp"

#include <algorithm>

#include "tine/detail/in_quotes.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::node {
namespace {

constexpr std::size_t kOutcomesKept = 32;

template <class Range, class Key, class Member>
auto* find_in(Range& range, const Key& key, Member member) {
  const auto found = std::ranges::find(range, key, member);
  return found == range.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_unknown(const Table& table, std::string_view name) {
  std::string names;
  for (const JobRecord& job : table.jobs)
    names += (names.empty() ? "the jobs are " : ", ") + job.name;
  throw detail::Refusal(
      detail::Reason::not_found,
      fmt::format("{}; {}",
                  name.empty()
                      ? "this is a node, so name a job, with --job NAME"
                      : fmt::format("there is no job {}", detail::in_quotes(name.substr(0, 100))),
                  names.empty() ? "none has been submitted" : names));
}

}  // namespace

void JobRecord::check_is_not_killed() const {
  if (phase != Phase::killed) return;
  throw detail::Refusal(detail::Reason::not_found,
                        name + " was killed; submit it again to carry on from its state");
}

JobRecord* Table::find(std::string_view name) { return find_in(jobs, name, &JobRecord::name); }
const JobRecord* Table::find(std::string_view name) const {
  return find_in(jobs, name, &JobRecord::name);
}

JobRecord& Table::at(std::string_view name) {
  if (JobRecord* job = find(name)) return *job;
  refuse_unknown(*this, name);
}

const JobRecord& Table::at(std::string_view name) const {
  if (const JobRecord* job = find(name)) return *job;
  refuse_unknown(*this, name);
}

std::uint32_t Table::used(std::string_view node) const {
  std::uint32_t count = 0;
  for (const JobRecord& job : jobs) {
    count += static_cast<std::uint32_t>(std::ranges::count(job.places, node, &Place::node) +
                                        std::ranges::count(job.retiring, node, &Place::node));
  }
  return count;
}

void Table::enter(JobRecord& job, Phase phase) const {
  job.phase = phase;
  job.since = revision;
  if (phase == Phase::swapping || phase == Phase::rolling) ++job.run;
  if (phase != Phase::rolling && phase != Phase::proving) job.retiring.clear();
}

void Table::conclude(JobRecord& job, std::string failure) {
  if (!job.request.id.empty()) outcomes.push_back({job.request.id, std::move(failure)});
  if (outcomes.size() > kOutcomesKept) outcomes.erase(outcomes.begin());
  job.request = {};
}

const NodeStatus* Overview::node(std::string_view id) const {
  return find_in(nodes, id, &NodeStatus::id);
}

const ProcessStatus* Overview::process(const JobRecord& job, const Place& place) const {
  const NodeStatus* host = node(place.node);
  if (host == nullptr) return nullptr;
  for (const ProcessStatus& status : host->processes) {
    if (status.job == job.id && status.number == place.number) return &status;
  }
  return nullptr;
}

std::string Overview::trouble(const JobRecord& job) const {
  std::string first;
  for (const Place& place : job.places) {
    const ProcessStatus* status = process(job, place);
    const bool current = status != nullptr && status->run == job.run;
    if (current && status->state == ProcessState::running) continue;
    if (current && !status->failure.empty()) {
      return fmt::format("process {} on {} {}", place.number, node(place.node)->address,
                         status->failure);
    }
    if (!first.empty()) continue;
    first = fmt::format("process {} {}", place.number,
                        place.node.empty()            ? "waits for room on a node"
                        : node(place.node) == nullptr ? "is on a node that is away"
                                                      : "does not answer queries yet");
  }
  return first;
}

std::vector<std::string> Overview::addresses(const JobRecord& job, std::string_view near) const {
  std::vector<std::string> found;
  for (const std::vector<Place>* places : {&job.retiring, &job.places}) {
    for (const Place& place : *places) {
      const ProcessStatus* status = process(job, place);
      if (status == nullptr || status->state != ProcessState::running) continue;
      found.insert(place.node == near ? found.begin() : found.end(), status->address);
    }
  }
  return found;
}

}  // namespace tine::node
