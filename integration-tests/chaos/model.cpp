#include "model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "tine/error.hpp"

namespace tine::chaos {
namespace {

struct Order {
  explicit Order(std::int64_t id)
      // No two have the same time, and they are out of order by less than the lag.
      : at(1'000'000 + 2 * (id ^ 21)),
        from(id % kPartitions + id / 7 * kPartitions % kAccounts),
        to(id * 2'654'435'761 % 1'000'003 * (id % 89 + 1) % 10'007 % kAccounts),
        amount(1 + id % 1009) {}

  std::int64_t at;
  std::int64_t from;
  std::int64_t to;
  std::int64_t amount;
};

}  // namespace

std::string order_json(std::int64_t id) {
  const Order order(id);
  return fmt::format(R"({{"id":{},"at":{},"from":{},"to":{},"amount":{}}})", id, order.at,
                     order.from, order.to, order.amount);
}

Model::Model(std::int64_t orders, const std::vector<test::KafkaRecord>& output) : draws_(orders) {
  Lines found;
  for (const test::KafkaRecord& record : output) {
    const std::string& line = found[record.key.value()].emplace_back(record.value.value());
    std::int64_t id = 0;
    Draw draw;
    if (std::sscanf(line.c_str(), "paid/%*d %" SCNd64 " %" SCNd64 " %" SCNd64, &id, &draw.broker,
                    &draw.fee) != 3) {
      continue;
    }
    if (draws_.at(id).broker >= 0) throw Error(fmt::format("order {} was paid twice", id));
    draws_[id] = draw;
  }
  if (const auto lost = std::ranges::find(draws_, -1, &Draw::broker); lost != draws_.end()) {
    throw Error(fmt::format("order {} of {} was never paid", lost - draws_.begin(), orders));
  }

  const Lines expected = expected_output();
  for (const auto& [key, lines] : expected) {
    const auto [wanted, got] = std::ranges::mismatch(lines, found[key]);
    if (wanted == lines.end() && got == found[key].end()) continue;
    throw Error(fmt::format("the sink has {} where the model has {}",
                            got == found[key].end() ? "nothing" : *got,
                            wanted == lines.end() ? "nothing" : *wanted));
  }
  if (found.size() != expected.size()) throw Error("the sink has keys that the model lacks");
}

Model::Lines Model::expected_output() const {
  Lines lines;
  const auto add = [&](const char* kind, std::int64_t account, auto... numbers) {
    const std::string key = fmt::format("{}/{}", kind, account);
    lines[key].push_back(fmt::format("{} {}", key, fmt::join(std::array{numbers...}, " ")));
  };
  // Fees by account and time.
  std::map<std::int64_t, std::map<std::int64_t, std::int64_t>> earned;
  std::map<std::int64_t, std::map<std::int64_t, std::int64_t>> received;
  for (std::int64_t id = 0; id < std::ssize(draws_); ++id) {
    const Order order(id);
    const auto [broker, fee] = draws_[id];
    add("paid", order.from, id, broker, fee);
    earned[broker][(order.at / kWindowMs + 1) * kWindowMs] += fee;
    received[order.to][order.at] = fee;
  }
  for (const auto& [account, windows] : earned) {
    for (const auto& [end, fees] : windows) add("earned", account, end, fees);
  }
  for (const auto& [account, fees] : received) {
    std::int64_t hash = 0;
    for (const auto& [at, fee] : fees) {
      hash = (hash * 31 + fee) % kHashModulus;
      const auto next = fees.upper_bound(at);
      if (next == fees.end() || next->first > at + kQuietMs) {
        add("quiet", account, at + kQuietMs, hash);
      }
    }
  }
  return lines;
}

void Model::check_balances(const std::map<TxId, Balances>& seen) const {
  Balances balances{};
  for (const auto& [txid, shown] : seen) {
    for (int partition = 0; partition < kPartitions; ++partition) {
      for (auto& read = balances[kFirstMeter + partition]; read < shown[kFirstMeter + partition];
           ++read) {
        const std::int64_t id = read * kPartitions + partition;
        const Order order(id);
        const auto [broker, fee] = draws_.at(id);
        balances[order.from] -= order.amount + fee;
        balances[order.to] += order.amount;
        balances[broker] += fee;
        --balances[kMeterSupply];
      }
    }
    if (shown == balances) continue;
    throw Error(fmt::format("at txid {} a query saw the balances\n  {}\nwhere the model has\n  {}",
                            txid, fmt::join(shown, " "), fmt::join(balances, " ")));
  }
  if (-balances[kMeterSupply] != std::ssize(draws_)) {
    throw Error(fmt::format("the last balances hold {} orders of {}", -balances[kMeterSupply],
                            draws_.size()));
  }
}

void Model::check_memos(const std::vector<std::string>& memos) const {
  for (std::size_t id = draws_.size() - std::min<std::size_t>(draws_.size(), kMemos);
       id < draws_.size(); ++id) {
    const std::string& memo = memos.at(id % kMemos);
    if (memo == fmt::format("\"{}{}\"", draws_[id].fee, std::string(kMemoPadding, '.'))) continue;
    throw Error(fmt::format("the memo of order {} starts {:.12}, but its fee is {}", id, memo,
                            draws_[id].fee));
  }
}

}  // namespace tine::chaos
