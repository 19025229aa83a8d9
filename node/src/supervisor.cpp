#include "supervisor.hpp"

#include <charconv>
#include <deque>
#include <utility>

namespace tine::node {
namespace {

Orders orders_for(const JobRecord& job) {
  const bool starting = job.phase == Phase::starting;
  return {.active = job.active && !starting,
          .may_restore = starting && job.run == job.submitted_run};
}

JobRecord run_before(JobRecord job) {
  job.places = std::exchange(job.retiring, {});
  job.release = job.fallback.value();
  --job.run;
  return job;
}

}  // namespace

Supervisor::Supervisor(const Site& site, std::function<void()> changed)
    : site_(site), changed_(std::move(changed)) {
  fs::remove_all(site.checks_directory());
  fs::create_directories(site.jobs_directory());
  for (const fs::directory_entry& job : fs::directory_iterator(site.jobs_directory())) {
    if (!job.is_directory()) continue;
    for (const fs::directory_entry& process : fs::directory_iterator(job)) {
      const std::string name = process.path().filename();
      std::uint32_t number = 0;
      std::from_chars(name.data(), name.data() + name.size(), number);
      if (name == std::to_string(number)) inherited_.emplace(job.path().filename(), number);
    }
  }
}

void Supervisor::apply(const Table& table) {
  std::map<Key, const JobRecord*> placed;
  std::deque<JobRecord> retiring;
  const auto add = [&](const JobRecord& job) {
    for (const Place& place : job.places) {
      if (place.node != site_.id || job.is_ending()) continue;
      placed[{job.id, place.number}] = &job;
      keepers_.try_emplace({job.id, place.number});
    }
  };
  for (const JobRecord& job : table.jobs) {
    add(job);
    if (!job.retiring.empty()) add(retiring.emplace_back(run_before(job)));
  }
  for (const Key& key : inherited_) keepers_.try_emplace(key);

  for (auto entry = keepers_.begin(); entry != keepers_.end();) {
    const Key& key = entry->first;
    std::unique_ptr<Keeper>& keeper = entry->second;
    const JobRecord* const job = placed.contains(key) ? placed.at(key) : nullptr;
    const bool wanted = job != nullptr && job->phase != Phase::swapping;
    Orders orders = wanted ? orders_for(*job) : Orders{};
    orders.may_start = wanted && job->run == table.at(job->name).run;
    if (keeper && keeper->stopped()) keeper.reset();
    if (keeper && wanted && keeper->status().run == job->run) {
      keeper->follow(orders);
    } else if (keeper) {
      keeper->stop();
    } else if (wanted || inherited_.contains(key)) {
      keeper =
          std::make_unique<Keeper>(site_, key.first, key.second,
                                   wanted ? std::optional(*job) : std::nullopt, orders, changed_);
    } else if (job == nullptr) {
      discard(key);
      entry = keepers_.erase(entry);
      continue;
    }
    ++entry;
  }
  inherited_.clear();
  revision_ = table.revision;
}

void Supervisor::discard(const Key& key) const {
  const fs::path directory = site_.directory_of(key.first, key.second);
  std::error_code ignored;
  fs::remove_all(directory, ignored);
  // The job's goes only once it is empty.
  fs::remove(directory.parent_path(), ignored);
}

NodeStatus Supervisor::status() const {
  NodeStatus status{site_.id, to_string(site_.address), site_.options.max_processes, revision_};
  for (const auto& [key, keeper] : keepers_) {
    if (keeper) status.processes.push_back(keeper->status());
  }
  return status;
}

void Supervisor::stop_all() {
  for (const Key& key : inherited_) {
    keepers_[key] =
        std::make_unique<Keeper>(site_, key.first, key.second, std::nullopt, Orders{}, changed_);
  }
  for (const auto& [key, keeper] : keepers_) {
    if (keeper) keeper->stop();
  }
  keepers_.clear();
}

}  // namespace tine::node
