#include "auditor.hpp"

#include <fmt/core.h>

#include <numeric>
#include <random>

#include "tine/detail/query_client.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::chaos {
namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 4;
constexpr auto kPause = 60ms;

}  // namespace

std::vector<std::string> numbered_keys(int count) {
  std::vector<std::string> keys(count);
  for (int key = 0; key < count; ++key) keys[key] = std::to_string(key);
  return keys;
}

bool is_outage(const Error& error) {
  return detail::has_left(error) || detail::reason_of(error) == detail::Reason::timed_out;
}

Auditor::Auditor(std::vector<std::string> addresses) : addresses_(std::move(addresses)) {
  for (int number = 1; number <= kThreads; ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) {
      for (std::mt19937 random(number); !stop.stop_requested();) {
        audit(addresses_[random() % addresses_.size()]);
        std::this_thread::sleep_for(kPause);
      }
    });
  }
}

std::optional<Balances> Auditor::audit(const std::string& address) {
  std::unique_lock lock(mutex_);
  const TxId floor = seen_.empty() ? 0 : seen_.rbegin()->first;
  lock.unlock();
  try {
    // A new client has seen nothing, so only the job keeps its txids from going back.
    detail::QueryClient client(detail::parse_endpoint(address));
    return record(client.get("balances", numbered_keys(kBalances), {.timeout = 500ms}), floor);
  } catch (const Error& error) {
    lock.lock();
    if (!is_outage(error) && wrong_.empty()) {
      wrong_ = fmt::format("a query of {}: {}", address, error.what());
    }
    return std::nullopt;
  }
}

Balances Auditor::record(const detail::QueryReply& reply, TxId floor) {
  Balances balances{};
  for (int key = 0; key < kBalances; ++key) {
    if (reply.rows.at(key) != "null") balances[key] = std::stoll(reply.rows[key]);
  }
  if (const auto sum = std::reduce(balances.begin(), balances.end()); sum != 0) {
    throw Error(fmt::format("the balances of txid {} add up to {}", reply.txid, sum));
  }
  if (reply.txid < floor) throw Error(fmt::format("txid {} came after {}", reply.txid, floor));
  const std::lock_guard lock(mutex_);
  if (seen_.emplace(reply.txid, balances).first->second != balances) {
    throw Error(fmt::format("txid {} has had two sets of balances", reply.txid));
  }
  ++answers_;
  for (int partition = 0; partition < kPartitions; ++partition)
    meters_[partition].see(balances[kFirstMeter + partition]);
  return balances;
}

Clock::duration Auditor::take_longest_pause() {
  const std::lock_guard lock(mutex_);
  Clock::duration longest{};
  for (Stillness& meter : meters_) longest = std::max(longest, meter.take_longest());
  return longest;
}

void Auditor::check() const {
  const std::lock_guard lock(mutex_);
  if (!wrong_.empty()) throw Error(wrong_);
}

}  // namespace tine::chaos
