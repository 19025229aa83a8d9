#include "monitor.hpp"

#include <fmt/core.h>

#include <utility>

#include "tine/detail/log.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto kSurveyInterval = 1s;
constexpr auto kSurveyPatience = 5s;
constexpr auto kLastMirrorPatience = 2s;
// A broker that is starting may not know a topic yet.
constexpr int kSurveysBeforeGone = 5;

}  // namespace

Monitor::Monitor(Address address, const Properties& properties, std::string group)
    : address_(std::move(address)),
      pattern_(address_.pattern),
      properties_(properties),
      group_name_(std::move(group)),
      client_(address_.brokers, properties) {}

Monitor::~Monitor() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_signal_.notify_all();
  thread_.join();
  if (away_ || failure_) return;
  const auto outages = client_.outages();
  send_mirror({Clock::now() + kLastMirrorPatience, [&] {
                 client_.poll();
                 return client_.outages() != outages;
               }});
}

void Monitor::connect(const Patience& patience) {
  const auto counts = partition_counts(patience);
  for (const auto& [topic, count] : counts) {
    if (count != 0) continue;
    throw Error(fmt::format("Kafka at {} has no topic '{}'; create it, or correct the address",
                            address_.brokers, topic));
  }
  if (counts.empty()) {
    log_warning(fmt::format("no topic at {} matches {} yet", address_.brokers, address_.pattern));
  }
  cluster_id_ = client_.cluster_id();
  add_partitions(counts, true, patience);
  thread_ = std::thread([this] { watch(); });
}

std::vector<Partition> Monitor::partitions() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  std::vector<Partition> partitions;
  partitions.reserve(extents_.size());
  for (const auto& [partition, extent] : extents_) partitions.push_back(partition);
  return partitions;
}

std::optional<Extent> Monitor::first_extent(const Partition& partition) const {
  const std::lock_guard lock(mutex_);
  const auto found = extents_.find(partition);
  return found == extents_.end() ? std::nullopt : std::optional(found->second);
}

void Monitor::mirror(Offsets offsets) {
  const std::lock_guard lock(mutex_);
  std::erase_if(offsets, [&](const auto& entry) { return !extents_.contains(entry.first); });
  offsets.merge(committed_);
  committed_ = std::move(offsets);
}

std::map<std::string, int> Monitor::partition_counts(const Patience& patience) {
  std::map<std::string, int> counts;
  for (const auto& topic : address_.topics) {
    counts[topic] = client_.partition_count(topic, patience);
  }
  if (address_.pattern.empty()) return counts;
  for (const auto& [topic, count] : client_.all_partition_counts(patience)) {
    if (count != 0 && pattern_.matches(topic)) {
      counts[topic] = count;
    }
  }
  return counts;
}

void Monitor::add_partitions(const std::map<std::string, int>& counts, bool first,
                             const Patience& patience) {
  Offsets asked;
  for (const auto& [topic, count] : counts) {
    for (int number = 0; number < count; ++number) {
      if (!first_extent({topic, number})) asked[{topic, number}] = RD_KAFKA_OFFSET_BEGINNING;
    }
  }
  const auto lows = client_.offsets_at(asked, patience);
  for (auto& [partition, time] : asked) time = RD_KAFKA_OFFSET_END;
  const auto ends = first ? client_.offsets_at(asked, patience) : lows;

  const std::lock_guard lock(mutex_);
  for (const auto& [partition, low] : lows) extents_[partition] = {low, ends.at(partition)};
}

void Monitor::watch() {
  std::unique_lock lock(mutex_);
  while (!stop_signal_.wait_for(lock, kSurveyInterval, [this] { return stopping_.load(); })) {
    lock.unlock();
    try {
      survey();
    } catch (const std::exception&) {
      lock.lock();
      failure_ = std::current_exception();
      return;
    }
    lock.lock();
  }
}

void Monitor::survey() {
  const Patience patience{Clock::now() + kSurveyPatience, [this] { return stopping_.load(); }};
  std::map<std::string, int> counts;
  try {
    counts = partition_counts(patience);
    if (const auto id = client_.cluster_id(); id != cluster_id_) {
      throw InputLost(fmt::format(
          "Kafka at {} is now another cluster, {}, so whatever the job had not read on cluster {} "
          "is lost",
          address_.brokers, id, cluster_id_));
    }
    add_partitions(counts, false, patience);
  } catch (const Retry& trouble) {
    if (!stopping_ && !std::exchange(away_, true)) {
      log_warning(fmt::format("{}; waiting for it", trouble.what()));
    }
    return;
  }
  if (std::exchange(away_, false)) log_info(fmt::format("Kafka at {} is back", address_.brokers));

  for (const auto& partition : partitions()) {
    auto& missed = surveys_missed_[partition];
    missed = partition.number < counts[partition.topic] ? 0 : missed + 1;
    if (missed == kSurveysBeforeGone) throw InputLost(gone(partition));
  }
  send_mirror(patience);
}

/// The mirror is for people and their tools, so its failure stops nothing.
void Monitor::send_mirror(const Patience& patience) {
  Offsets offsets;
  {
    const std::lock_guard lock(mutex_);
    offsets = committed_;
  }
  if (offsets == mirrored_) return;
  try {
    if (!group_) group_.emplace(address_.brokers, properties_, group_name_);
    group_->set_offsets(offsets, patience);
    mirrored_ = std::move(offsets);
    mirror_failing_ = false;
  } catch (const std::exception& error) {
    if (stopping_ || std::exchange(mirror_failing_, true)) return;
    log_warning(fmt::format("Kafka's tools will show a stale lag: {}", error.what()));
  }
}

}  // namespace tine::detail::kafka
