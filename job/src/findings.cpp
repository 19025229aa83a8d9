#include "findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "event_time.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kTrendMoments = 10;
constexpr Duration kRecentReplay = std::chrono::minutes(2);
constexpr int kManyReplays = 3;
/// A lag that takes no longer to read is that of a job which keeps up.
constexpr double kUsualLagSeconds = 2;
// Shares of the records that are left out.
constexpr double kNotableShare = 0.01;
constexpr double kMostShare = 0.5;

std::string span_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.0f} h", seconds / 3600);
}

std::string limit_of(const Status& status) {
  if (!status.bottleneck) return "No operator, sink or disk is its limit.";
  const auto& [kind, name, index, share] = *status.bottleneck;
  if (index) {
    const OperatorLoad& load = status.operators[*index].load;
    const std::string each =
        load.in_per_second > 0
            ? fmt::format(", at {:.3g} ms a value", 1e3 * load.busy_threads / load.in_per_second)
            : "";
    return fmt::format("The bottleneck is {}, which is busy {:.0f}% of the time{}.", name,
                       100 * share, each);
  }
  const std::string what = kind == "sink"      ? fmt::format("sink \"{}\"", name)
                           : kind == "commits" ? "writing the log"
                                               : "writing checkpoints";
  return fmt::format("The bottleneck is {}, which holds batches back {:.0f}% of the time.", what,
                     100 * share);
}

/// In records a second, between the two halves of the latest moments.
double lag_slope(const Status& status) {
  std::vector<double> lags;
  for (const Moment& moment : status.recent.history | std::views::reverse) {
    if (!moment.lag || lags.size() == kTrendMoments) break;
    lags.push_back(static_cast<double>(*moment.lag));
  }
  const std::size_t half = lags.size() / 2;
  double change = 0;
  for (std::size_t at = 0; at < half; ++at) change += lags[at] - lags[at + half];
  return half == 0 ? 0 : change / static_cast<double>(half * half);
}

/// Whether that has been so for each of the last so many seconds.
template <class Holds>
bool has_lasted(const Status& status, std::size_t moments, Holds holds) {
  const std::vector<Moment>& history = status.recent.history;
  return history.size() >= moments && std::ranges::all_of(std::span(history).last(moments), holds);
}

std::optional<Finding> stoppage(const Status& status, const Progress& progress) {
  if (status.problem) return {{"bad", "away", "Part of the job is away.", *status.problem + "."}};
  // A batch that finds nothing takes no txid, so an idle job's old replays would never pass.
  const auto is_next = [&](const ReplayNote& replay) {
    return replay.txid > status.txid && status.at - replay.at < kRecentReplay;
  };
  if (std::ranges::count_if(status.recent.replays, is_next) >= kManyReplays) {
    return {{"bad", "replaying", fmt::format("Batch {} fails again and again.", status.txid + 1),
             status.recent.replays.back().cause}};
  }
  if (progress.fill) {
    return {
        {"warn", "filling", "It is filling new states.", "The rest of the job waits for that."}};
  }
  for (const SourceStatus& source : status.sources) {
    if (source.lag) continue;
    const bool is_away = has_lasted(status, 2, [](const Moment& moment) { return !moment.lag; });
    return {{is_away ? "bad" : "warn", "source",
             fmt::format("Source \"{}\" has not answered.", source.name),
             "Its lag is unknown, and the job waits for it."}};
  }
  return std::nullopt;
}

Finding pace(const Status& status, const Progress& progress) {
  const double rate = status.records_per_second;
  const auto lag = static_cast<double>(status.lag.value_or(0));
  if (!progress.unfinished.empty() && rate == 0) {
    return {"warn", "firing", "It is working through rows that fell due together.",
            fmt::format("It reads on once \"{}\" is done.",
                        progress.unfinished.operators.begin()->first)};
  }
  const bool is_stuck = status.bottleneck && status.bottleneck->share > 0.9;
  if (rate == 0 && (lag > 0 || is_stuck)) {
    // A migration reads no input, but it commits.
    const bool is_long = has_lasted(status, kTrendMoments, [&](const Moment& moment) {
      return !moment.commit_seconds && (is_stuck || moment.lag > 0);
    });
    return {is_long ? "bad" : "warn", "stuck", "Nothing is being read.", limit_of(status)};
  }
  if (rate == 0) return {"good", "idle", "Idle.", "The job has read all its input."};
  if (lag <= kUsualLagSeconds * rate) {
    const double busy = std::ranges::max(status.workers, {}, &WorkerStatus::capacity).capacity;
    return {"good", "keeping-up", "Keeping up.",
            fmt::format("Its busiest thread works {:.0f}% of the time.", 100 * busy)};
  }
  const double slope = lag_slope(status);
  if (slope < 0) {
    return {"warn", "catching-up",
            fmt::format("Catching up, in about {}.", span_text(lag / -slope)), limit_of(status)};
  }
  return {slope > 0 ? "bad" : "warn", "behind",
          fmt::format("{}, by {} of work.", slope > 0 ? "Falling behind" : "Behind",
                      span_text(lag / rate)),
          limit_of(status)};
}

/// Empty if so few are left out that it is no news.
std::optional<std::string> tone_of(std::uint64_t left_out, std::uint64_t read) {
  const double share =
      static_cast<double>(left_out) / static_cast<double>(std::max(read, left_out));
  if (left_out == 0 || share < kNotableShare) return std::nullopt;
  return share >= kMostShare ? "bad" : "warn";
}

void add_rejections(const Status& status, std::vector<Finding>& all) {
  std::uint64_t read = 0;
  for (const auto& [source, records] : status.outcomes.read) read += records;
  const std::uint64_t rejected = status.outcomes.rejected;
  const std::vector<DeadLetterNote>& letters = status.recent.dead_letters;
  if (const auto tone = tone_of(rejected, read)) {
    all.push_back({*tone, "rejected",
                   fmt::format("{} of the last {} records were rejected.", rejected,
                               std::max(read, rejected)),
                   letters.empty() ? "" : letters.back().record + ": " + letters.back().cause});
  }
}

void add_lateness(const Status& status, std::vector<Finding>& all) {
  std::map<std::pair<std::string, std::string>, std::vector<LateDrop>> by_source;
  for (const LateDrop& drop : status.outcomes.late_drops)
    by_source[{drop.source.value_or(""), drop.state}].push_back(drop);
  for (const auto& [place, drops] : by_source) {
    const auto& [source, state] = place;
    std::uint64_t dropped = 0;
    for (const LateDrop& drop : drops) dropped += drop.records;
    const auto read = status.outcomes.read.find(source);
    if (read == status.outcomes.read.end()) {
      all.push_back({"warn", "late",
                     fmt::format("\"{}\" dropped {} results as late.", state, dropped),
                     "They came from an earlier operator."});
    } else if (const auto tone = tone_of(dropped, read->second)) {
      const LateDrop most = std::ranges::max(drops, {}, &LateDrop::records);
      all.push_back(
          {*tone, "late",
           fmt::format(R"("{}" dropped {} of the last {} records of "{}" as late.)", state, dropped,
                       std::max(read->second, dropped), source),
           fmt::format("Topic {}, partition {} had {} of them.", shown(most.topic.value_or("")),
                       most.partition.value_or(0), most.records)});
    }
  }
}

bool has_nothing_unread(const Status& status, const PartitionProgress& known) {
  const auto source = std::ranges::find(status.sources, known.source, &SourceStatus::name);
  return std::ranges::any_of(source->partitions, [&](const PartitionReport& one) {
    return one.lag == 0 && one.partition == known.partition.number &&
           one.topic == known.partition.topic;
  });
}

void add_silences(const Status& status, const Plan& plan, const Progress& progress,
                  std::vector<Finding>& all) {
  std::set<std::size_t> told;
  for (std::size_t index = 0; index < plan.nodes.size(); ++index) {
    const PlanNode& node = plan.nodes[index];
    if (!node.state || node.gives_at_once || !status.operators[index].time) continue;
    const std::vector<std::size_t> slowest =
        holding_back(plan, source_set(node), progress, kLongSilence);
    const auto silent = std::ranges::find_if(slowest, [&](std::size_t id) {
      return has_nothing_unread(status, progress.partitions[id]);
    });
    if (silent == slowest.end() || !told.insert(*silent).second) continue;
    all.push_back({"warn", "silent", "Event time stands still.",
                   fmt::format("{} waits for a later record from {}.", shown(node.name),
                               shown(holder_name(progress.partitions[*silent])))});
  }
}

}  // namespace

std::vector<Finding> findings_of(const Status& status, const Plan& plan, const Progress& progress) {
  std::vector<Finding> all;
  for (const SinkStatus& sink : status.sinks) {
    if (!sink.failing) continue;
    all.push_back({"bad", "sink", fmt::format("Sink \"{}\" is failing.", sink.name),
                   "Its output is kept, and tried again."});
  }
  const std::optional<Finding> stopped = stoppage(status, progress);
  all.push_back(stopped ? *stopped : pace(status, progress));
  add_rejections(status, all);
  add_lateness(status, all);
  add_silences(status, plan, progress, all);
  std::ranges::stable_sort(
      all, {}, [](const Finding& one) { return std::pair(one.tone != "bad", one.tone != "warn"); });
  return all;
}

}  // namespace tine::detail
