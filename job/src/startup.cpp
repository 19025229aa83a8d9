#include "startup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fills.hpp"
#include "partial_windows.hpp"
#include "time_probe.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/migration_rules.hpp"
#include "tine/detail/once_flags.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

template <class Named, class Factories>
void check_bindings(std::string_view what, const std::vector<Named>& wanted, const Factories& bound,
                    std::string_view examples) {
  for (const auto& [name, factory] : bound) {
    if (std::ranges::count(wanted, name, &Named::name) == 0) {
      throw Error(fmt::format("the job has no {0} \"{1}\" to bind; its {0}s are: {2}", what, name,
                              names_of(wanted)));
    }
  }
  for (const Named& one : wanted) {
    if (!bound.contains(one.name)) {
      throw Error(
          fmt::format("{0} \"{1}\" is not bound; add --{0} {1}=ADDRESS, where ADDRESS is {2}", what,
                      one.name, examples));
    }
  }
}

void accept_loss(Source& source, const std::vector<Partition>& listed, PartitionProgress& known,
                 LedgerEntry& entry) {
  const Position before = known.position;
  known.retired = std::ranges::count(listed, known.partition) == 0;
  if (!known.retired) known.position = source.recover(known.partition, before);
  if (!known.retired && known.position == before) return;
  std::string extent = fmt::format("at offset {}", before.offset);
  if (known.retired || known.position.offset != before.offset) {
    extent = fmt::format("from offset {} to {}", before.offset,
                         known.retired ? "its end" : std::to_string(known.position.offset));
  }
  const std::string note =
      fmt::format("txid {}: accepted a loss in source {}, topic {}, partition {}: {}", entry.txid,
                  known.source, known.partition.topic, known.partition.number, extent);
  log_warning(note);
  entry.progress.interventions.push_back(note);
}

/// Whether it feeds a global table that starts empty with the upgrade under way.
bool must_reload(const Catalog& catalog, const PlanSource& source, const Progress& progress) {
  if (!source.preload || !is_tentative(catalog, progress)) return false;
  const StateId table = catalog.state(source.name);
  return table >= catalog.before->size() && !catalog.states[table].migrates_from;
}

/// A source that is added to stored windows, joins or timers is late for what they have closed.
Time first_watermark(const Plan& plan, std::size_t source, const Progress& before) {
  Time first = Time::min();
  for (const PlanNode& node : plan.nodes) {
    if (!node.shuffles || node.routes || !node.timed || !node.sources.contains(source)) continue;
    std::optional<Time> reached;
    for (const auto& [other, trails] : node.sources) {
      const auto known = before.watermarks.find(plan.sources[other].name);
      if (known == before.watermarks.end()) continue;
      reached = std::min(reached.value_or(Time::max()), shifted(known->second, -trails));
    }
    first = std::max(first, shifted(reached.value_or(Time::min()), node.sources.at(source)));
  }
  return first;
}

/// Only the operators that left messages in a backlog can read them.
void check_backlogs(const BoundJob& job, const Progress& progress) {
  for (const auto& [name, types] : progress.unfinished.backlogs) {
    const std::string owner = name.substr(0, name.find('/'));
    const auto is_alike = [&backlog = name, hash = types](const PlanState& state) {
      return state.spec.name == backlog && state.backlog_types == hash;
    };
    if (std::ranges::any_of(job.plan->states, is_alike) && !is_migrating(job.catalog, progress))
      continue;
    throw Error(
        fmt::format("the job stopped while it was giving the effects of a record over several "
                    "batches, in state \"{}\", and this version cannot go on with them. Run the "
                    "version before until `tine query` answers, and then upgrade",
                    owner));
  }
}

/// An as-of join that starts empty would find no row for the keys that do not change again.
void check_new_joins(const BoundJob& job, const Progress& progress) {
  const Catalog& catalog = job.catalog;
  if (!is_tentative(catalog, progress)) return;
  const Plan& plan = *job.plan;
  for (const PlanNode& node : plan.nodes) {
    if (!node.keeps_versions) continue;
    const std::string& name = plan.states[*node.state].spec.name;
    const StateId id = catalog.state(name);
    if (id < catalog.before->size() || catalog.states[id].migrates_from) continue;
    for (const PartitionProgress& known : progress.partitions) {
      for (const auto& [source, trails] : plan.nodes[node.inputs.back().node].sources) {
        if (known.source != plan.sources[source].name || known.position.offset == 0) continue;
        throw Error(
            fmt::format("the as-of join \"{}\" would start empty, without the versions that the "
                        "job has already read from source \"{}\". Have it read them by a source or "
                        "mirror of a new name, which begins at the start",
                        name, known.source));
      }
    }
  }
}

std::string start_text(const Start& start) {
  if (start.kind == Start::Kind::time) return "time:" + time_text(start.time);
  if (start.kind == Start::Kind::group) return "group:" + start.group;
  return start.kind == Start::Kind::latest ? "latest" : "earliest";
}

/// Notes where new sources start. A --start that is for none of its sources would do nothing.
void check_start(const BoundJob& job, Progress& progress) {
  const ByName<Start>& starts = job.options.starts;
  // By the name in a flag, how its sources first started.
  std::map<std::string, std::string> firsts;
  for (const PlanSource& source : job.plan->sources) {
    const std::optional<Start> start = starts.of(source.name);
    const std::string given = start_text(start.value_or(Start{}));
    if (!progress.watermarks.contains(source.name)) progress.starts[source.name] = given;
    if (!start) continue;
    if (!progress.starts.contains(source.name)) {  // Format 1 did not record it.
      log_warning(fmt::format("--start does nothing to source \"{}\", which has started before",
                              source.name));
    } else if (std::string& first = firsts[starts.contains(source.name) ? source.name : ""];
               first != given) {
      first = progress.starts[source.name];
    }
  }
  for (const auto& [name, first] : firsts) {
    const std::string given = start_text(starts.at(name));
    if (first == given) continue;
    throw Error(fmt::format(
        "the job's first run had --start {0}{1}, and it goes on from its own offsets, so --start "
        "{0}{2} "
        "would do nothing. Leave it out, or to start anew from there, give a new --data directory, "
        "and in a cluster a new path in --cluster",
        name.empty() ? "" : name + "=", first, given));
  }
}

}  // namespace

void check_options(const Plan& plan, const EngineOptions& options) {
  if (options.threads == 0 || options.threads > kMaxThreads) {
    throw Error(fmt::format("--threads must be from 1 to {}", kMaxThreads));
  }
  if (options.shards > kMaxShards)
    throw Error(fmt::format("--shards must be at most {}", kMaxShards));
  if (options.memory < kMinimumMemory) {
    throw Error(fmt::format("--memory must be at least {}M", kMinimumMemory >> 20));
  }
  if (options.batch_timeout <= Duration(0)) throw Error("--batch-timeout must be above zero");
  if (options.close_windows && !options.until_caught_up) {
    throw Error("--close-windows needs --until-caught-up, since a live stream has no end");
  }
  if (options.on_error == OnError::dead_letter && !options.dead_letters) {
    throw Error("--on-error dead-letter needs an address");
  }
  std::vector<PlanSource> read;
  std::ranges::copy_if(plan.sources, std::back_inserter(read),
                       [](const PlanSource& source) { return !source.factory; });
  check_bindings("source", read, options.sources,
                 "kafka://HOST:PORT/TOPIC, file:PATH or s3://BUCKET/PREFIX");
  std::vector<PlanSink> addressed;
  std::ranges::copy_if(plan.sinks, std::back_inserter(addressed),
                       [](const PlanSink& sink) { return !sink.factory; });
  check_bindings("sink", addressed, options.sinks,
                 "kafka://HOST:PORT/TOPIC, postgresql://..., file:PATH or stdout:");
  for (const auto& [name, start] : options.starts) {
    if (name.empty() || options.sources.contains(name)) continue;
    throw Error(fmt::format("--start: the job has no source \"{}\"; its sources are: {}", name,
                            names_of(plan.sources)));
  }
  for (const RecordAddress& record : options.skip) {
    if (options.sources.contains(record.source)) continue;
    throw Error(fmt::format("--skip: the job has no source \"{}\"; its sources are: {}",
                            record.source, names_of(plan.sources)));
  }
  for (const std::string& value : options.accept_loss) {
    const std::string name = name_in(value);
    if (std::ranges::count(plan.sources, name, &PlanSource::name) > 0 ||
        std::ranges::count(plan.sinks, name, &PlanSink::name) > 0 || name == kDeadLetterSink) {
      continue;
    }
    throw Error(fmt::format("--accept-loss {}: the job has no source or sink of that name", name));
  }
}

Catalog wanted_catalog(const Plan& plan, const EngineOptions& options) {
  Catalog catalog{.job = plan.job, .uuid = options.uuid, .shards = options.shards};
  for (const PlanState& state : plan.states) {
    catalog.states.emplace_back(state.spec).layouts = {state.layout};
  }
  catalog.orders = {options.drop_states,
                    [&plan](const std::vector<StateSpec>& stored) {
                      std::ranges::find(plan.migrations, stored.front().name, &PlanMigration::state)
                          ->rules->prepare(stored, plan);
                    },
                    options.fills};
  for (const PlanSink& sink : plan.sinks) catalog.sinks.push_back(sink.name);
  if (options.dead_letters) catalog.sinks.push_back(kDeadLetterSink);
  return catalog;
}

void connect_sources(BoundJob& job, const std::function<void()>& wake) {
  job.sources.clear();
  for (const PlanSource& source : job.plan->sources) {
    SourceOptions options{.job = job.plan->job,
                          .name = source.name,
                          .threads = job.options.threads,
                          .prefetch_bytes = job.budget.prefetch / job.plan->sources.size(),
                          .until_caught_up = job.options.until_caught_up,
                          .headers = static_cast<bool>(job.options.dead_letters),
                          .wake = wake};
    options.scratch = job.options.data;
    if (job.options.registries.contains(source.name))
      options.registry = job.options.registries.at(source.name);
    if (source.configure) source.configure(options);
    if (source.event_time) {
      options.time_probe = [plan = job.plan, &source] { return make_time_probe(*plan, source); };
      options.max_jump = source.event_time->max_jump;
    }
    const SourceFactory& make =
        source.factory ? source.factory : job.options.sources.at(source.name);
    job.sources.push_back(ask_source(source.name, [&] { return make(options); }));
  }
}

std::vector<PartitionProgress> new_partitions(const BoundJob& job, std::size_t source,
                                              const Progress& progress) {
  const PlanSource& planned = job.plan->sources[source];
  return ask_source(planned.name, [&] {
    const std::vector<Partition> listed = job.sources[source]->partitions();
    std::set<Partition> unknown(listed.begin(), listed.end());
    for (const PartitionProgress& known : progress.partitions) {
      if (known.source == planned.name && !known.retired) unknown.erase(known.partition);
    }
    // --start is for the first run. A table that is loaded first needs all of its rows.
    const bool from_flag = !progress.watermarks.contains(planned.name) && !planned.preload;
    std::vector<PartitionProgress> found;
    for (const Partition& partition : unknown) {
      found.push_back(
          {planned.name, partition,
           job.sources[source]->start(
               partition,
               from_flag ? job.options.starts.of(planned.name).value_or(Start{}) : Start{})});
    }
    return found;
  });
}

void reconcile_sources(const BoundJob& job, LedgerEntry& entry) try {
  const Progress before = entry.progress;
  Progress& progress = entry.progress;
  review_fill(job, progress);
  std::optional<Fill> fill = wanted_fill(job, progress);
  check_start(job, progress);
  check_backlogs(job, progress);
  check_new_joins(job, progress);
  note_partial_windows(job, fill, progress);
  const std::set<std::string> accepted = spend_flags(job, entry);
  // Rows that another run migrated may have come from other code.
  progress.catalog.migrated = false;
  for (std::size_t index = 0; index < job.sources.size(); ++index) {
    const std::string& name = job.plan->sources[index].name;
    Source& source = *job.sources[index];
    ask_source(name, [&] {
      const std::vector<Partition> listed = source.partitions();
      for (std::size_t id = 0; id < progress.partitions.size(); ++id) {
        PartitionProgress known = progress.partitions[id];
        if (known.source != name || known.retired) continue;
        if (must_reload(job.catalog, job.plan->sources[index], progress) &&
            std::ranges::count(listed, known.partition) > 0) {
          known.position = source.start(known.partition, Start{});
        } else if (accepted.contains(name)) {
          accept_loss(source, listed, known, entry);
        } else if (std::ranges::count(listed, known.partition) == 0) {
          throw InputLost(fmt::format(
              "the job has read topic {}, partition {} up to offset {}, but this address has no "
              "such partition; it was deleted, or the address has changed",
              known.partition.topic, known.partition.number, known.position.offset));
        }
        progress.partitions.set(id, std::move(known));
      }
    });
    std::ranges::move(new_partitions(job, index, progress),
                      std::back_inserter(progress.partitions));
    progress.watermarks.try_emplace(name, first_watermark(*job.plan, index, before));
  }
  for (std::size_t id = 0; id < progress.partitions.size(); ++id) {
    PartitionProgress known = progress.partitions[id];
    const auto least = job.options.watermarks.find(known.source);
    if (least == job.options.watermarks.end()) continue;
    known.watermark = std::max(known.watermark, least->second);
    progress.partitions.set(id, std::move(known));
  }
  if (fill) begin_fill(job, std::move(*fill), progress);
} catch (const ErrorWithRemedy&) {
  throw_failure(with_unspent_flag(current_fatal_failure(), entry.progress));
}

CoordinatorOptions coordinator_options(const EngineOptions& options) {
  CoordinatorOptions made{.batch_timeout = options.batch_timeout,
                          .latency = options.latency,
                          .until_caught_up = options.until_caught_up,
                          .close_windows = options.close_windows,
                          .wall_clock = options.clock};
  if (options.whole_batches) made.back_off = Duration(0);
  return made;
}

std::vector<Diversion> ordered_skips(const EngineOptions& options, const Progress& progress) {
  std::vector<Diversion> skips;
  for (const RecordAddress& address : options.skip) {
    skips.push_back({.partition = static_cast<std::uint32_t>(find_partition(progress, address)),
                     .offset = address.offset,
                     .check = address.check});
  }
  return skips;
}

}  // namespace tine::detail
