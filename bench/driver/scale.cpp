// How a batch's time grows with the workers. The coordinator, the workers' protocol and the
// messages are Tine's own. The clock, the network and the time that work takes are simulated.
#include <fmt/core.h>

#include <random>

#include "benchmarks.hpp"
#include "tine/detail/coordinator.hpp"
#include "tine/detail/exchange.hpp"
#include "tine/detail/value_codec.hpp"
#include "tine/detail/worker_protocol.hpp"

namespace tine::bench {
namespace {

using namespace detail;
using namespace std::chrono_literals;
using Instant = Coordinator::Instant;
using Nanos = std::chrono::nanoseconds;

constexpr std::uint32_t kPartitionsEach = 4;
constexpr std::size_t kBatches = 500;
constexpr Nanos kOneWay = 100us;
/// On the coordinator's link, of 10 Gbit/s.
constexpr double kNanosPerByte = 0.8;
/// Each of the two stages ends in an exchange with every other worker.
constexpr Nanos kStage = 10ms;
constexpr Nanos kLogWrite = 3ms;
constexpr Nanos kLedgerWrite = 3ms;
/// Of the logarithm of each of those three times.
constexpr double kSpread = 0.2;

class SimulatedCluster {
 public:
  explicit SimulatedCluster(std::uint32_t workers)
      : workers_(workers), coordinator_({.workers = workers}, first_entry(workers)) {}

  /// The median time from a cut to its commit.
  double batch_ms() {
    for (advance(); times_.size() < kBatches; advance()) {
      if (events_.empty()) throw std::runtime_error("the simulated cluster has stalled");
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
    return percentile(times_, 50);
  }

 private:
  static LedgerEntry first_entry(std::uint32_t workers) {
    LedgerEntry entry{.epoch = 1};
    for (std::uint32_t id = 0; id < workers * kPartitionsEach; ++id)
      entry.progress.partitions.push_back(partition(id, 0));
    return entry;
  }

  /// Its token is about the size of a Kafka source's.
  static PartitionProgress partition(std::uint32_t id, TxId txid) {
    return {"events",
            {"events", static_cast<std::int32_t>(id)},
            {static_cast<std::int64_t>(txid), std::string(64, 't')}};
  }

  Nanos about(Nanos usual) { return std::chrono::duration_cast<Nanos>(usual * jitter_(random_)); }

  void advance() {
    for (auto& command : coordinator_.advance(now_)) {
      if (const auto* broadcast = std::get_if<Coordinator::Broadcast>(&command)) {
        send_to_all(broadcast->message);
      } else {
        decide(std::get<Coordinator::Decide>(command).entry);
      }
    }
  }

  void send_to_all(const ToWorker& message) {
    if (const Cut* cut = std::get_if<Cut>(&message)) cut_at_[cut->txid] = now_;
    const std::size_t bytes =
        std::visit(Overloaded{[](const Reset& reset) { return encoded(reset.decided).size(); },
                              [](const Decided& decided) { return encoded(decided.entry).size(); },
                              [](const auto& other) { return encoded(other).size(); }},
                   message);
    const auto on_link =
        std::chrono::duration_cast<Nanos>(1ns * kNanosPerByte * static_cast<double>(bytes));
    const auto shared = std::make_shared<const ToWorker>(message);
    for (WorkerId to = 0; to < workers_.size(); ++to) {
      link_free_ = std::max(link_free_, now_) + on_link;
      events_.emplace(link_free_ + kOneWay, [this, to, shared] {
        workers_[to].on_message(*shared);
        advance_worker(to);
      });
    }
  }

  void decide(const LedgerEntry& entry) {
    events_.emplace(now_ + about(kLedgerWrite), [this, epoch = entry.epoch, txid = entry.txid] {
      for (auto cut = cut_at_.begin(); cut != cut_at_.end() && cut->first <= txid;) {
        times_.push_back(seconds(now_ - cut->second) * 1e3);
        cut = cut_at_.erase(cut);
      }
      coordinator_.on_decided(epoch, txid);
    });
  }

  void advance_worker(WorkerId id) {
    WorkerProtocol& worker = workers_[id];
    auto commands = worker.advance();
    worker.on_room(true);
    std::ranges::move(worker.advance(), std::back_inserter(commands));
    for (auto& command : commands) {
      if (const auto* send = std::get_if<WorkerProtocol::Send>(&command)) {
        events_.emplace(now_ + kOneWay, [this, id, message = send->message] {
          coordinator_.on_message(id, message, now_);
        });
      } else if (const auto* append = std::get_if<WorkerProtocol::Append>(&command)) {
        events_.emplace(now_ + about(kLogWrite), [this, id, done = *append] {
          workers_[id].on_appended(done.epoch, done.txid);
          advance_worker(id);
        });
      } else if (const auto* process = std::get_if<WorkerProtocol::Process>(&command)) {
        begin_batch(process->cut.txid);
      }
    }
  }

  /// Each stage waits for the slowest worker, and then pulls from the others.
  void begin_batch(TxId txid) {
    read_until_ = std::max(read_until_, now_ + about(kStage));
    if (++begun_ % workers_.size() != 0) return;
    const Nanos exchange =
        2 * kOneWay * static_cast<int>((workers_.size() + kParallelPulls - 2) / kParallelPulls);
    Nanos slowest{};
    for (std::size_t left = workers_.size(); left > 0; --left)
      slowest = std::max(slowest, about(kStage));
    events_.emplace(read_until_ + slowest + 2 * exchange, [this, txid] {
      for (WorkerId id = 0; id < workers_.size(); ++id) {
        BatchReport report{.wrote = true};
        for (std::uint32_t own = id * kPartitionsEach; own < (id + 1) * kPartitionsEach; ++own)
          report.partitions.emplace(own, partition(own, txid));
        workers_[id].on_processed(std::move(report));
        advance_worker(id);
      }
    });
  }

  std::vector<WorkerProtocol> workers_;
  Coordinator coordinator_;
  std::mt19937 random_{1};
  std::lognormal_distribution<double> jitter_{0, kSpread};
  Instant now_;
  std::multimap<Instant, std::function<void()>> events_;
  Instant link_free_;
  Instant read_until_;
  std::size_t begun_ = 0;
  std::map<TxId, Instant> cut_at_;
  std::vector<double> times_;
};

}  // namespace

Figures many_workers(Session& /*session*/) {
  const double alone = SimulatedCluster(1).batch_ms();
  Figures figures;
  for (const std::uint32_t workers : {1U, 2U, 10U, 30U, 100U}) {
    const double time = SimulatedCluster(workers).batch_ms();
    figures.push_back({fmt::format("many-workers/{}", workers),
                       {{"times_one_worker", time / alone}, {"batch_ms", time}}});
  }
  return figures;
}

}  // namespace tine::bench
