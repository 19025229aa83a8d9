#include "findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "event_time.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kTrendMoments = 10;
constexpr Duration kRecentReplay = std::chrono::minutes(2);
constexpr int kManyReplays = 3;
/// Of the time, taken by one bottleneck.
constexpr double kStuckShare = 0.9;
/// A lag that takes no longer to read is that of a job which keeps up.
constexpr double kUsualLagSeconds = 2;
// How long a sink's output has waited.
constexpr double kNotableWaitSeconds = 5;
constexpr double kLongWaitSeconds = 30;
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

std::optional<Finding> stoppage(const Status& status) {
  if (status.problem) return {{"bad", "away", "Part of the job is away.", *status.problem + "."}};
  // A batch that finds nothing takes no txid, so an idle job's old replays would never pass.
  const auto is_next = [&](const ReplayNote& replay) {
    return replay.txid > status.txid && status.at - replay.at < kRecentReplay;
  };
  if (std::ranges::count_if(status.recent.replays, is_next) >= kManyReplays) {
    return {{"bad", "replaying", fmt::format("Batch {} fails again and again.", status.txid + 1),
             status.recent.replays.back().cause}};
  }
  return std::nullopt;
}

Finding pace(const Status& status, Rest rest, const Progress& progress) {
  if (rest == Rest::paused)
    return {"warn", "inactive", "The job is inactive.", "It reads on after `tine activate`."};
  if (progress.fill) {
    return {"warn", "filling", "It is filling new states.", "The rest of the job waits for that."};
  }
  for (const SourceStatus& source : status.sources) {
    // Until its sinks have answered, a job does not ask its sources.
    if (source.lag || (status.stalls.sinks > kStuckShare && status.records_per_second == 0))
      continue;
    const bool is_away = has_lasted(status, 2, [](const Moment& moment) { return !moment.lag; });
    return {is_away ? "bad" : "warn", "source",
            fmt::format("Source \"{}\" has not answered.", source.name),
            "Its lag is unknown, and the job waits for it."};
  }
  const double rate = status.records_per_second;
  const auto lag = static_cast<double>(status.lag.value_or(0));
  if (!progress.unfinished.empty() && rate == 0) {
    return {"warn", "firing", "It is working through rows that fell due together.",
            fmt::format("It reads on once \"{}\" is done.",
                        progress.unfinished.operators.begin()->first)};
  }
  const bool is_stuck = status.bottleneck && status.bottleneck->share > kStuckShare;
  if (rest == Rest::for_latency && !is_stuck && lag > kUsualLagSeconds * rate)
    return {"good", "keeping-up", "Keeping up.",
            "Its input waits no longer than --latency allows."};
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

/// Empty for a computed row, and for a partition that only a worker knows yet.
std::string source_of(std::uint32_t partition, const Progress& progress) {
  return partition < progress.partitions.size() ? progress.partitions[partition].source : "";
}

using SourceCounts = std::map<std::string, std::uint64_t>;

SourceCounts by_source(const std::map<std::uint32_t, std::uint64_t>& counts,
                       const Progress& progress) {
  SourceCounts all;
  for (const auto& [partition, count] : counts) all[source_of(partition, progress)] += count;
  return all;
}

void add_rejections(const Status& status, const SourceCounts& rejections, SourceCounts read,
                    std::vector<Finding>& all) {
  for (const auto& [source, rejected] : rejections) {
    const auto tone = source.empty() ? "warn" : tone_of(rejected, read[source]);
    if (!tone) continue;
    const auto letters = status.recent.dead_letters | std::views::reverse;
    const auto last = std::ranges::find(letters, source, &DeadLetterNote::source);
    all.push_back({*tone, "rejected",
                   source.empty()
                       ? fmt::format("{} computed rows were rejected.", rejected)
                       : fmt::format("{} of the last {} records of \"{}\" were rejected.", rejected,
                                     std::max(read[source], rejected), source),
                   last == letters.end() ? "" : last->record + ": " + last->cause});
  }
}

void add_lateness(const LateDrops& drops, SourceCounts read, const Progress& progress,
                  std::vector<Finding>& all) {
  struct Dropped {
    std::uint64_t records = 0;
    /// The records and the id of the partition that had most.
    std::pair<std::uint64_t, std::uint32_t> most;
  };
  std::map<std::pair<std::string, std::string>, Dropped> by_place;
  for (const auto& [place, records] : drops) {
    Dropped& dropped = by_place[{source_of(place.first, progress), place.second}];
    dropped = {dropped.records + records, std::max(dropped.most, {records, place.first})};
  }
  for (const auto& [place, dropped] : by_place) {
    const auto& [source, state] = place;
    if (source.empty()) {
      all.push_back({"warn", "late",
                     fmt::format("\"{}\" dropped {} results as late.", state, dropped.records),
                     "They came from an earlier operator."});
    } else if (const auto tone = tone_of(dropped.records, read[source])) {
      const Partition& worst = progress.partitions[dropped.most.second].partition;
      all.push_back(
          {*tone, "late",
           fmt::format(R"("{}" dropped {} of the last {} records of "{}" as late.)", state,
                       dropped.records, std::max(read[source], dropped.records), source),
           fmt::format("Topic {}, partition {} had {} of them.", shown(worst.topic), worst.number,
                       dropped.most.first)});
    }
  }
}

void add_sink_trouble(const SinkStatus& sink, std::vector<Finding>& all) {
  if (sink.failing) {
    all.push_back({"bad", "sink", fmt::format("Sink \"{}\" is failing.", sink.name),
                   "Its output is kept, and tried again: " + sink.cause});
  } else if (sink.waiting_seconds >= kNotableWaitSeconds) {
    all.push_back({sink.waiting_seconds >= kLongWaitSeconds ? "bad" : "warn", "sink",
                   fmt::format("Output has waited {} for sink \"{}\".",
                               span_text(sink.waiting_seconds), sink.name),
                   "Its destination is slow or does not answer. The output is kept."});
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

std::vector<Finding> findings_of(const Status& status, const Outcomes& outcomes, Rest rest,
                                 const Plan& plan, const Progress& progress) {
  std::vector<Finding> all;
  for (const SinkStatus& sink : status.sinks) add_sink_trouble(sink, all);
  if (const std::optional<Finding> stopped = stoppage(status)) {
    all.push_back(*stopped);
  } else {
    all.emplace_back(pace(status, rest, progress)).of_pace = true;
  }
  const SourceCounts read = by_source(outcomes.read, progress);
  add_rejections(status, by_source(outcomes.rejected, progress), read, all);
  add_lateness(outcomes.late_drops, read, progress, all);
  add_silences(status, plan, progress, all);
  std::ranges::stable_sort(
      all, {}, [](const Finding& one) { return std::pair(one.tone != "bad", one.tone != "warn"); });
  return all;
}

}  // namespace tine::detail
