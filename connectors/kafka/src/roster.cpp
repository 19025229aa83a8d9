#include "roster.hpp"

#include <algorithm>

#include "client.hpp"
#include "shared_by_key.hpp"

namespace tine::detail::kafka {
namespace {

constexpr std::chrono::seconds kRollCallInterval{1};
constexpr std::chrono::seconds kRollCallPatience{10};

}  // namespace

std::shared_ptr<Roster> Roster::of(const std::string& brokers, const Properties& properties) {
  return shared_by_key<Roster>(brokers, connection_properties(properties));
}

Roster::Roster(std::string brokers, Properties properties)
    : brokers_(std::move(brokers)),
      properties_(std::move(properties)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Roster::enrol(Connections& client) {
  const std::lock_guard lock(mutex_);
  clients_.insert(&client);
}

void Roster::dismiss(Connections& client) {
  const std::lock_guard lock(mutex_);
  clients_.erase(&client);
}

void Roster::note_topic(const std::string& name, std::size_t partitions) {
  const std::lock_guard lock(mutex_);
  if (partitions >= fewest_partitions_) return;
  smallest_topic_ = name;
  fewest_partitions_ = partitions;
}

bool Roster::has_answered() const {
  const std::lock_guard lock(mutex_);
  return !smallest_topic_.empty();
}

bool Roster::is_silent() const {
  const std::lock_guard lock(mutex_);
  return Clock::now() - answered_at_ > 3 * kRollCallInterval;
}

std::string Roster::seeds() const {
  const std::lock_guard lock(mutex_);
  std::string all = brokers_;
  for (const std::string& broker : alive_) all += "," + broker;
  return all;
}

void Roster::watch(const std::stop_token& stop) {
  std::optional<Client> client;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, kRollCallInterval, [&] { return stop.stop_requested(); })) {
    if (smallest_topic_.empty()) continue;
    const std::string topic = smallest_topic_;
    lock.unlock();
    std::set<std::string> alive;
    try {
      if (!client) client.emplace(Client::Unlisted(), seeds(), properties_);
      const Patience patience{Clock::now() + kRollCallPatience,
                              [&] { return stop.stop_requested(); }};
      for (const auto& [id, address] : client->layout(topic, patience).brokers)
        alive.insert(address);
    } catch (const Retry&) {
      alive.clear();  // The clients report what matters.
    } catch (const Error&) {
      client.reset();
    }
    lock.lock();
    if (alive.empty()) continue;
    answered_at_ = Clock::now();
    const bool has_shrunk = !std::ranges::includes(alive, alive_);
    if (has_shrunk) ++departures_;
    ever_alive_.insert(alive.begin(), alive.end());
    // An address of the bootstrap list may lead to that broker too. A client that has not heard of
    // the election dials it again, and asks anew only when that connection ends.
    const auto is_suspect = [&](const std::string& broker) {
      return !alive.contains(broker) && (has_shrunk || ever_alive_.contains(broker));
    };
    for (Connections* const connections : clients_) connections->hang_up(is_suspect);
    alive_ = std::move(alive);
  }
  lock.unlock();
}

}  // namespace tine::detail::kafka
