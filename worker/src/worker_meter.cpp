#include "tine/detail/worker_meter.hpp"

#include <fmt/core.h>

#include <set>

#include "tine/formats/text.hpp"

#include "tine/detail/lag.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto kSampleInterval = 1s;
constexpr std::size_t kSamplesInWindow = 10;
constexpr std::size_t kMoments = 300;
constexpr std::size_t kShownBytes = 1000;

double seconds(std::chrono::steady_clock::duration span) {
  return std::chrono::duration<double>(span).count();
}

template <class T>
void keep(std::deque<T>& latest, T added, std::size_t most = kRecentNotes) {
  latest.push_back(std::move(added));
  if (latest.size() > most) latest.pop_front();
}

}  // namespace

void Outcomes::add(const Outcomes& more) {
  for (const auto& [id, records] : more.read) read[id] += records;
  for (const auto& [id, records] : more.rejected) rejected[id] += records;
  for (const auto& [place, records] : more.late_drops) late_drops[place] += records;
}

std::string shown(std::string_view bytes) {
  std::size_t size = std::min(bytes.size(), kShownBytes);
  const auto continues = [&] { return size < bytes.size() && (bytes[size] & 0xc0) == 0x80; };
  for (int back = 0; back < 3 && continues(); ++back) --size;
  std::string text(bytes.substr(0, size));
  if (!is_utf8(text)) {
    for (const unsigned char byte : std::exchange(text, {})) {
      text += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:x}", byte);
    }
  }
  return size < bytes.size() ? text + "..." : text;
}

Time wall_clock() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

WorkerMeter::WorkerMeter(std::shared_ptr<const Plan> plan, std::size_t threads,
                         std::vector<std::string> sinks)
    : plan_(std::move(plan)),
      sink_names_(std::move(sinks)),
      downstream_(plan_->nodes.size()),
      sinks_(sink_names_.size()),
      next_sample_(Clock::now() + kSampleInterval),
      reported_busy_(plan_->nodes.size()),
      stored_bytes_(plan_->states.size()),
      commit_seconds_{{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}} {
  std::vector<std::set<std::size_t>> upstream(plan_->nodes.size());
  for (std::size_t node = 0; node < upstream.size(); ++node) {
    for (const Outlet& input : plan_->nodes[node].inputs) {
      upstream[node].insert(input.node);
      upstream[node].insert(upstream[input.node].begin(), upstream[input.node].end());
    }
    for (const std::size_t before : upstream[node]) downstream_[before].push_back(node);
  }
  while (threads_.size() < threads)
    threads_.emplace_back(plan_->nodes.size(), plan_->states.size());
  samples_.push_back(sample());
}

void WorkerMeter::tick(std::optional<Stall> stall) {
  stalls_.enter(stall ? static_cast<std::size_t>(*stall) : TimeShares::kNothing);
  if (Clock::now() < next_sample_) return;
  Sample now = sample();
  next_sample_ += kSampleInterval;
  if (next_sample_ < now.at + kSampleInterval / 2) next_sample_ = now.at + kSampleInterval;
  Moment moment{.at = wall_clock(), .commit_seconds = std::exchange(slowest_commit_, std::nullopt)};
  std::int64_t unread = 0;
  for (const auto& [partition, lag] : lags()) unread = total_lag(unread, lag);
  moment.lag = if_known(unread);

  const std::lock_guard lock(mutex_);
  moment.records_per_second = records_per_second(samples_.back(), now);
  keep(history_, moment, kMoments);
  keep(samples_, std::move(now), kSamplesInWindow);
  if (std::exchange(former_job_records_, job_records_) != job_records_)
    keep(outcomes_, {}, kSamplesInWindow + 1);
}

void WorkerMeter::batch_processed(TxId txid, Outcomes outcomes, std::uint64_t bytes,
                                  std::vector<DeadLetterNote> rejected) {
  std::uint64_t records = 0;
  for (const auto& [id, read] : outcomes.read) records += read;
  open_[txid] = {began_,
                 {.txid = txid,
                  .records = records,
                  .bytes = bytes,
                  .process_seconds = seconds(Clock::now() - began_)},
                 std::move(outcomes),
                 std::move(rejected)};
}

void WorkerMeter::batch_failed(const Failure& failure) {
  failure_ = shown(failure.cause);
  if (failure.kind != Failure::Kind::divert || failure.diversions.empty()) return;
  const Diversion& first = failure.diversions.front();
  failure_ =
      shown(fmt::format("{} threw on a record, which is left out: {}", first.thrower, first.cause));
}

void WorkerMeter::batch_committed(TxId txid) {
  auto open = open_.extract(txid);
  if (!open) return;
  auto& [began, note, outcomes, rejected] = open.mapped();
  note.at = wall_clock();
  note.commit_seconds = seconds(Clock::now() - began);
  slowest_commit_ = std::max(slowest_commit_.value_or(0), note.commit_seconds);

  const std::lock_guard lock(mutex_);
  ++batches_;
  outcomes_.back().add(outcomes);
  ++commit_seconds_.counts[bucket_of(commit_seconds_.bounds, note.commit_seconds)];
  commit_seconds_.sum += note.commit_seconds;
  keep(recent_batches_, note);
  for (DeadLetterNote& letter : rejected) {
    letter.at = note.at;
    keep(dead_letters_, std::move(letter));
  }
}

void WorkerMeter::revealed(const Progress& progress) {
  const auto total = progress.counters.find("records");
  job_records_ = total != progress.counters.end() ? total->second : 0;
}

void WorkerMeter::recovered(const LedgerEntry& decided, bool dropped) {
  open_.clear();
  const std::optional<std::string> cause = std::exchange(failure_, std::nullopt);
  if (!cause && !dropped) return;
  const std::lock_guard lock(mutex_);
  ++replays_;
  keep(recent_replays_,
       {decided.txid + 1, decided.epoch.number(), wall_clock(), cause.value_or("")});
}

WorkerMeter::Sample WorkerMeter::sample() const {
  const std::size_t nodes = plan_->nodes.size();
  Sample now{.at = Clock::now(),
             .in = std::vector<std::uint64_t>(nodes),
             .out = std::vector<std::uint64_t>(nodes),
             .late = std::vector<std::uint64_t>(nodes),
             .stalls = stalls_.seconds()};
  for (const ThreadMeter& thread : threads_) {
    now.busy.push_back(thread.time.seconds());
    for (std::size_t node = 0; node < nodes; ++node) {
      now.in[node] += thread.in[node].read();
      now.out[node] += thread.out[node].read();
      now.late[node] += thread.late[node].read();
    }
  }
  for (const SinkMeter& sink : sinks_) now.sinks.push_back(sink.time.seconds().front());
  return now;
}

ThreadMeter::Lags WorkerMeter::lags() const {
  ThreadMeter::Lags all;
  for (const ThreadMeter& thread : threads_) all.merge(thread.lags());
  return all;
}

double WorkerMeter::records_per_second(const Sample& from, const Sample& to) const {
  std::uint64_t records = 0;
  for (const PlanSource& source : plan_->sources) {
    records += to.in[source.node] - from.in[source.node];
  }
  return static_cast<double>(records) / std::max(seconds(to.at - from.at), 1e-3);
}

void WorkerMeter::measure(const Sample& from, const Sample& to, WorkerStatus& worker) const {
  // A worker that has only just begun is not judged by its first few milliseconds.
  const double window = seconds(std::max<Clock::duration>(to.at - from.at, kSampleInterval));
  const auto share = [&](double before, double after) {
    return std::clamp((after - before) / window, 0.0, 1.0);
  };
  const auto stalled = [&](Stall stall) {
    const auto index = static_cast<std::size_t>(stall);
    return share(from.stalls[index], to.stalls[index]);
  };
  worker.records_per_second = records_per_second(from, to);
  worker.stalls = {stalled(Stall::sinks), stalled(Stall::checkpoints), stalled(Stall::commits)};

  worker.operators.resize(plan_->nodes.size());
  for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
    const auto busy = [&](std::size_t node) {
      return share(from.busy[thread][node], to.busy[thread][node]);
    };
    double in_any = 0;
    for (std::size_t node = 0; node < worker.operators.size(); ++node) {
      if (plan_->nodes[node].function) continue;
      OperatorLoad& load = worker.operators[node];
      double held_up = worker.stalls.all();
      for (const std::size_t later : downstream_[node]) held_up += busy(later);
      in_any += busy(node);
      load.busy_seconds += to.busy[thread][node];
      load.busy_threads += busy(node);
      load.capacity = std::max(load.capacity, busy(node));
      load.back_pressure = std::clamp(held_up, load.back_pressure, 1.0);
    }
    worker.capacity = std::clamp(in_any, worker.capacity, 1.0);
  }
  for (std::size_t node = 0; node < worker.operators.size(); ++node) {
    OperatorLoad& load = worker.operators[node];
    load.busy_seconds = reported_busy_[node] = std::max(reported_busy_[node], load.busy_seconds);
    load.records_in = to.in[node];
    load.records_out = to.out[node] + to.late[node];
    load.in_per_second = static_cast<double>(to.in[node] - from.in[node]) / window;
    load.out_per_second = static_cast<double>(to.out[node] - from.out[node]) / window;
    load.late_per_second = static_cast<double>(to.late[node] - from.late[node]) / window;
  }
  for (std::size_t sink = 0; sink < sinks_.size(); ++sink) {
    const Clock::time_point waits_since = std::min(sinks_[sink].waits_since.load(), to.at);
    worker.sinks.push_back({.name = sink_names_[sink],
                            .capacity = share(from.sinks[sink], to.sinks[sink]),
                            .pending_bytes = sinks_[sink].pending_bytes,
                            .waiting_seconds = seconds(to.at - waits_since),
                            .failures = sinks_[sink].failures.read(),
                            .failing = sinks_[sink].failing,
                            .cause = shown(sinks_[sink].last_failure.load())});
  }
}

void WorkerMeter::set_stored_bytes(std::vector<std::uint64_t> bytes) {
  const std::lock_guard lock(mutex_);
  stored_bytes_ = std::move(bytes);
}

std::vector<StateStatus> WorkerMeter::states() const {
  std::vector<StateStatus> all;
  for (std::size_t index = 0; index < plan_->states.size(); ++index) {
    const std::string owner(plan_->states[index].spec.owner());
    const auto known = std::ranges::find(all, owner, &StateStatus::name);
    StateStatus& state = known != all.end() ? *known : all.emplace_back(StateStatus{owner});
    state.stored_bytes += stored_bytes_[index];
    for (const ThreadMeter& thread : threads_) {
      const StateMeter& own = thread.states[index];
      const std::uint64_t reads = own.reads.read();
      state.cache_misses += reads;
      state.cache_hits += std::max(own.loads.read(), reads) - reads;
      state.cached_bytes += own.bytes;
      state.due_rows += own.due_rows;
    }
  }
  return all;
}

ProcessReport WorkerMeter::report() const {
  const std::lock_guard lock(mutex_);
  ProcessReport report{.worker = {.threads = static_cast<std::uint32_t>(threads_.size()),
                                  .batches = batches_,
                                  .replays = replays_,
                                  .commit_seconds = commit_seconds_},
                       .lags = lags(),
                       .rest = rest_};
  for (const Outcomes& second : outcomes_) report.outcomes.add(second);
  measure(samples_.front(), sample(), report.worker);
  report.worker.states = states();
  report.recent.history.assign(history_.begin(), history_.end());
  report.recent.batches.assign(recent_batches_.begin(), recent_batches_.end());
  report.recent.replays.assign(recent_replays_.begin(), recent_replays_.end());
  report.recent.dead_letters.assign(dead_letters_.begin(), dead_letters_.end());
  return report;
}

}  // namespace tine::detail
