#include "monitor.hpp"

#include <fmt/core.h>

#include <utility>

#include "admin.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;

constexpr auto kSurveyInterval = 1s;
constexpr auto kSurveyPatience = 5s;
constexpr auto kNewPartitionPatience = 2s;
constexpr auto kMirrorPatience = 2s;
constexpr auto kWholeMirrorInterval = 10min;
// A broker that is starting may not know a topic yet.
constexpr int kSurveysBeforeGone = 5;
constexpr int kMirrorFailuresBeforeWarning = 5;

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
  send_mirror({Clock::now() + kMirrorPatience, [&] {
                 client_.poll();
                 return client_.outages() != outages;
               }});
}

void Monitor::connect(const Patience& patience) {
  const Layout found = layout(patience);
  for (const std::string& topic : address_.topics) {
    if (found.topics.contains(topic)) continue;
    throw Error(fmt::format("Kafka at {} has no topic '{}'; create it, or correct the address",
                            address_.brokers, topic));
  }
  if (found.topics.empty()) {
    log_warning(fmt::format("no topic at {} matches {} yet", address_.brokers, address_.pattern));
  }
  cluster_id_ = client_.cluster_id();
  add_partitions(found, true, patience);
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

TopicId Monitor::topic_id(const std::string& topic) const {
  const std::lock_guard lock(mutex_);
  const auto found = topic_ids_.find(topic);
  return found == topic_ids_.end() ? TopicId() : found->second;
}

bool Monitor::reaches(const Partition& partition) const {
  if (!has_outage_) return true;
  const std::lock_guard lock(mutex_);
  return !unreachable_.contains(partition);
}

Layout Monitor::layout(const Patience& patience) {
  if (!address_.pattern.empty()) return pattern_.select(client_.whole_layout(patience));
  Layout all;
  for (const auto& topic : address_.topics) {
    Layout one = client_.layout(topic, patience);
    all.brokers = std::move(one.brokers);
    all.topics.merge(one.topics);
  }
  return all;
}

void Monitor::check_topic_ids(const std::vector<std::string>& topics, const Patience& patience) {
  const auto ids = topic_ids(client_, topics, patience);
  const std::lock_guard lock(mutex_);
  for (const auto& [topic, id] : ids) {
    if (topic_ids_.try_emplace(topic, id).first->second != id) throw InputLost(recreated(topic));
  }
}

void Monitor::add_partitions(const Layout& layout, bool first, const Patience& patience) {
  std::vector<std::string> topics;
  topics.reserve(layout.topics.size());
  for (const auto& [topic, partitions] : layout.topics) topics.push_back(topic);
  check_topic_ids(topics, patience);

  Offsets asked;
  for (const auto& [topic, partitions] : layout.topics) {
    for (int number = 0; number < std::ssize(partitions); ++number) {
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
  Layout found;
  try {
    found = layout(patience);
    if (const auto id = client_.cluster_id(); id != cluster_id_) {
      throw InputLost(fmt::format(
          "Kafka at {} is now another cluster, {}, so whatever the job had not read on cluster {} "
          "is lost",
          address_.brokers, id, cluster_id_));
    }
    report(find_outage(client_, found, patience.cancelled));
  } catch (const Retry& trouble) {
    const std::vector<Partition> all = partitions();
    // Its text varies from one survey to the next.
    if (!stopping_ && !std::exchange(away_, true))
      report({{all.begin(), all.end()}, {trouble.what()}});
    return;
  }
  away_ = false;
  try {
    add_partitions(found, false, {Clock::now() + kNewPartitionPatience, patience.cancelled});
  } catch (const Retry&) {
    return;  // The next survey finds them again.
  }

  for (const auto& partition : partitions()) {
    auto& missed = surveys_missed_[partition];
    missed = partition.number < found.partitions(partition.topic) ? 0 : missed + 1;
    if (missed == kSurveysBeforeGone) throw InputLost(gone(partition));
  }
  send_mirror({Clock::now() + kMirrorPatience, patience.cancelled});
}

void Monitor::report(Outage outage) {
  for (const std::string& cause : outage.causes) {
    if (!reported_.contains(cause)) log_warning(cause + "; the job waits, and its lag is unknown");
  }
  if (outage.causes.empty() && !reported_.empty())
    log_info(fmt::format("Kafka at {} is back", address_.brokers));
  reported_ = std::move(outage.causes);
  const std::lock_guard lock(mutex_);
  unreachable_ = std::move(outage.partitions);
  has_outage_ = !reported_.empty();
}

/// The mirror is for people and their tools, so its failure stops nothing.
void Monitor::send_mirror(const Patience& patience) {
  Offsets offsets;
  {
    const std::lock_guard lock(mutex_);
    offsets = committed_;
  }
  // Kafka lets an offset expire that is not committed again.
  if (Clock::now() > next_whole_mirror_ && offsets != mirrored_) {
    mirrored_.clear();
    next_whole_mirror_ = Clock::now() + kWholeMirrorInterval;
  }
  std::erase_if(offsets, [&](const auto& own) {
    const auto sent = mirrored_.find(own.first);
    return sent != mirrored_.end() && sent->second == own.second;
  });
  if (offsets.empty()) return;
  try {
    if (!group_) group_.emplace(address_.brokers, properties_, group_name_);
    group_->set_offsets(offsets, patience);
    for (const auto& [partition, offset] : offsets) mirrored_[partition] = offset;
    mirror_failures_ = 0;
  } catch (const std::exception& error) {
    // A group's coordinator moves whenever brokers restart.
    if (stopping_ || ++mirror_failures_ != kMirrorFailuresBeforeWarning) return;
    log_warning(
        fmt::format("Kafka's tools will show a stale lag: {}. If its brokers are up, see that this "
                    "client may Read that group",
                    error.what()));
  }
}

}  // namespace tine::detail::kafka
