#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/client_watch.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/refusal.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// How soon a waiting query notices that it is cancelled.
constexpr auto kWaitSlice = std::chrono::milliseconds(50);

/// The next offset to commit in the record's partition, unless the job has yet to find it.
std::optional<std::int64_t> next_offset(const Progress& progress, const RecordAddress& record) {
  const bool found = std::ranges::any_of(progress.partitions, [&](const PartitionProgress& one) {
    return one.source == record.source && one.partition.number == record.partition &&
           (record.topic.empty() || one.partition.topic == record.topic);
  });
  if (!found) return std::nullopt;
  const auto id = static_cast<std::uint32_t>(find_partition(progress, record));
  const std::int64_t next = progress.partitions[id].position.offset;
  // A fill's reader may pass its end, and leaves those records for later.
  if (!progress.fill || !progress.fill->ends.contains(id)) return next;
  return std::min(next, progress.fill->ends.at(id).position.offset);
}

/// A state that is filled from a source is right for the offsets that it has reached, but one that
/// is filled from a table only at the end.
bool has_partial_states(const Committed& commit) {
  const std::optional<Fill>& fill = commit.progress->fill;
  return is_migrating(commit.view->catalog(), *commit.progress) || (fill && !fill->tables.empty());
}

/// Why `latest` is not new enough.
std::string shortfall(const Committed& latest, const ReadOptions& options) {
  if (!latest.view) return "the job has not started";
  if (has_partial_states(latest)) {
    return latest.progress->fill ? "the job has yet to fill its new states"
                                 : "the job has yet to migrate its state";
  }
  if (latest.view->txid() < options.seen) {
    return fmt::format(
        "this client has seen txid {}, but the job is at {}; if its data directory was replaced, "
        "start a new client",
        options.seen, latest.view->txid());
  }
  for (const std::string& address : options.after) {
    const RecordAddress record = parse_record_address(address);
    const auto next = next_offset(*latest.progress, record);
    if (!next) return fmt::format("the job knows no partition that holds {}", address);
    if (*next <= record.offset) {
      return fmt::format("{} has not committed; the next offset to commit there is {}", address,
                         *next);
    }
  }
  if (!latest.progress->unfinished.empty()) {
    return "the job is still giving the effects of its last input, which take several batches";
  }
  return "the commit came just too late; ask again";
}

}  // namespace

Committed Queries::await(const ReadOptions& options, Deadline deadline, Purpose purpose) const {
  if (options.after.size() > kMaxQueryRows) {
    throw Error(fmt::format("a query can wait for at most {} records", kMaxQueryRows));
  }
  std::vector<RecordAddress> records;
  for (const std::string& address : options.after) {
    const std::string& source = records.emplace_back(parse_record_address(address)).source;
    if (plan_ && std::ranges::count(plan_->sources, source, &PlanSource::name) == 0) {
      throw Error(fmt::format("the job has no source \"{}\"; its sources are: {}", source,
                              names_of(plan_->sources)));
    }
  }

  // Offsets are compared out here, so that the engine never waits for a query to let go of a lock.
  Deadline look_at_client;
  for (Committed latest = latest_.get();;) {
    const Committed settled = latest_.settled();
    std::erase_if(records, [&](const RecordAddress& record) {
      return settled.view && next_offset(*settled.progress, record) > record.offset;
    });
    const auto will_do = [&](const Committed& commit) {
      return commit.view && commit.view->txid() >= options.seen && records.empty() &&
             (purpose == Purpose::description || !has_partial_states(commit));
    };
    if (purpose != Purpose::savepoint && will_do(settled)) return settled;
    if (Committed newest = latest_.get(); purpose != Purpose::rows && will_do(newest))
      return newest;
    if (Clock::now() >= deadline) {
      throw Refusal(Reason::timed_out,
                    fmt::format("the query timed out after {} ms: {}", options.timeout.count(),
                                shortfall(latest, options)));
    }
    if (Clock::now() >= look_at_client) {
      check_client_waits();
      look_at_client = Clock::now() + kWaitSlice;
    }
    const Deadline slice_end = std::min(deadline, Clock::now() + kWaitSlice);
    const auto newer = latest_.wait(
        [&](const Committed& now) {
          return now.view != latest.view || now.progress != latest.progress;
        },
        slice_end);
    if (newer) {
      latest = *newer;
    } else if (cancelled_ || Clock::now() < slice_end) {
      throw Refusal(Reason::stopping, "the job is stopping, and " + shortfall(latest, options));
    }
  }
}

void Queries::check_time(Deadline deadline) const {
  if (cancelled_) throw Refusal(Reason::stopping, "the job is stopping");
  if (Clock::now() >= deadline) {
    throw Refusal(Reason::timed_out,
                  "the query timed out while it read the state; give it a longer timeout");
  }
}

}  // namespace tine::detail
