#include "trouble.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "consumer.hpp"

namespace tine::detail::kafka {
namespace {

constexpr std::chrono::milliseconds kLeaderPatience{1000};
constexpr std::size_t kMostNamed = 12;

/// Such as "topic 'bids' partitions 0, 3".
std::string list_of(const std::vector<Partition>& partitions) {
  std::map<std::string, std::vector<int>> named;
  for (const Partition& one : std::span(partitions).first(std::min(partitions.size(), kMostNamed)))
    named[one.topic].push_back(one.number);
  std::vector<std::string> parts;
  parts.reserve(named.size() + 1);
  for (const auto& [topic, numbers] : named) {
    parts.push_back(fmt::format("topic '{}' partition{} {}", topic, numbers.size() == 1 ? "" : "s",
                                fmt::join(numbers, ", ")));
  }
  if (partitions.size() > kMostNamed)
    parts.push_back(fmt::format("{} more", partitions.size() - kMostNamed));
  return fmt::format("{}", fmt::join(parts, " and "));
}

bool answers(Client& client, const Offsets& asked, const std::function<bool()>& cancelled) {
  try {
    client.offsets_at(asked, {Clock::now() + kLeaderPatience, cancelled});
    return true;
  } catch (const Retry&) {
    if (cancelled()) throw;
    return false;
  }
}

}  // namespace

Outage find_outage(Client& client, const Layout& layout, const std::function<bool()>& cancelled) {
  std::map<int, std::vector<Partition>> by_leader;
  for (const auto& [topic, partitions] : layout.topics) {
    for (int number = 0; const Layout::Replicas& replicas : partitions) {
      const bool is_led = layout.brokers.contains(replicas.leader);
      by_leader[is_led ? replicas.leader : Layout::kNoLeader].push_back({topic, number++});
    }
  }
  Offsets one_of_each;
  for (const auto& [leader, partitions] : by_leader) {
    if (leader != Layout::kNoLeader) one_of_each[partitions.front()] = RD_KAFKA_OFFSET_BEGINNING;
  }
  const bool all_answer = answers(client, one_of_each, cancelled);

  Outage outage;
  for (const auto& [leader, partitions] : by_leader) {
    if (leader == Layout::kNoLeader) {
      outage.causes.insert(fmt::format("no Kafka broker that is up leads {}", list_of(partitions)));
    } else if (all_answer ||
               answers(client, {{partitions.front(), RD_KAFKA_OFFSET_BEGINNING}}, cancelled)) {
      continue;
    } else {
      outage.causes.insert(fmt::format("Kafka broker {} at {}, the leader of {}, does not answer",
                                       leader, layout.brokers.at(leader), list_of(partitions)));
    }
    outage.partitions.insert(partitions.begin(), partitions.end());
  }
  return outage;
}

std::string why_writes_wait(const std::string& brokers, const Properties& properties,
                            const std::vector<std::string>& topics,
                            const std::function<bool()>& cancelled) try {
  Consumer client(brokers, properties);
  const Patience patience{Clock::now() + 2 * kLeaderPatience, cancelled};
  Layout all;
  for (const std::string& topic : topics) {
    Layout one = client.layout(topic, patience);
    if (one.topics.empty()) return fmt::format("Kafka topic '{}' is gone", topic);
    all.brokers = one.brokers;
    all.topics.merge(one.topics);
  }
  const Outage outage = find_outage(client, all, cancelled);
  if (!outage.causes.empty()) return fmt::format("{}", fmt::join(outage.causes, "; "));

  std::vector<Partition> thin;
  for (const auto& [topic, partitions] : all.topics) {
    for (int number = 0; const Layout::Replicas& replicas : partitions) {
      if (replicas.in_sync < replicas.all) thin.push_back({topic, number});
      ++number;
    }
  }
  if (thin.empty())
    return "its partitions' leaders answer, so another broker or the network is slow";
  return fmt::format("some replicas of {} are out of sync; see min.insync.replicas", list_of(thin));
} catch (const Retry& trouble) {
  return trouble.what();
}

}  // namespace tine::detail::kafka
