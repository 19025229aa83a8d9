#include "executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dead_letter.hpp"
#include "tine/detail/bad_row.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/lag.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Kind = Failure::Kind;

/// How long an operator fires due rows before it leaves the rest to the next batch.
constexpr Duration kFiringTime = 250ms;
/// How long a batch reads at most, unless --latency allows more.
constexpr Duration kReadingTime = 1s;
/// How long a batch waits for records that are known to exist.
constexpr Duration kFetchWait = 20ms;
/// Later ones are only counted.
constexpr std::uint64_t kLoggedRejections = 10;

/// The first shard that `owner_of` gives to this thread.
std::uint32_t first_shard(std::size_t thread, std::size_t threads, std::uint32_t shards) {
  return static_cast<std::uint32_t>((thread * shards + threads - 1) / threads);
}

}  // namespace

Executor::Executor(const BoundJob& job, SharedBatch& batch, std::size_t index)
    : job_(job),
      plan_(*job.plan),
      batch_(batch),
      sent_(batch.shuffled[index]),
      writers_(plan_.states.size()),
      outboxes_(job.outboxes),
      rota_(job, index) {
  if (job.options.meters) meter = &job.meter->thread(index);
  thread = job.first_thread() + index;
  threads = job.all_threads();
  first_local_thread = job.first_thread();
  local_threads = job.options.threads;
  shards = job.catalog.shards;
  committed = &job.committed;
  firing = {.time = job.options.whole_batches
                        ? job.options.batch_timeout / 2
                        : std::min(kFiringTime, job.options.batch_timeout / 8),
            .bytes = job.budget.batch / job.options.threads,
            .rows = job.options.firing_rows};
  row_bytes = job.options.row_bytes;
  for (const PlanState& state : plan_.states) {
    caches_.push_back(std::make_unique<RowCache>(job.catalog.state(state.spec.name), state.ordered,
                                                 first_shard(thread, threads, shards),
                                                 first_shard(thread + 1, threads, shards)));
  }
}

template <class Action>
void Executor::attempt(Action action) {
  try {
    const ReportsOutOfMemory reports;
    if (!interrupted) action();
  } catch (const Abandoned&) {
    // Its cause is noted already.
  } catch (const StorageFailure&) {
    result_.blame = {.failure = current_fatal_failure(), .of_disk = true};
  } catch (...) {
    result_.blame = {current_fatal_failure()};
  }
  if (meter != nullptr) meter->time.leave();
}

void Executor::read() {
  stage_ = 0;
  result_ = {};
  lag_growth = 0;
  attempt([&] {
    begin();
    read_sources();
  });
}

void Executor::end_stage(std::size_t stage) {
  stage_ = stage;
  attempt([&] { migrator_ ? migrator_->end_stage(stage, result_) : pipeline_->end_stage(stage); });
}

void Executor::seal() {
  attempt([&] {
    free_retired(job_.catalog, batch_.cut, *batch_.view, result_.changes);
    std::size_t cached = 0;
    for (std::size_t state = 0; state < caches_.size(); ++state) {
      if (writers_[state]) enter(*writers_[state]);
      caches_[state]->seal(result_.changes);
      cached += caches_[state]->bytes();
      if (meter != nullptr) meter->states[state].add(caches_[state]->take_use());
    }
    batch_.cached[thread - first_local_thread] = cached;
  });
}

void Executor::measure_lag() {
  if (meter == nullptr) return;
  try {
    std::int64_t growth = 0;
    for (const Reader& reader : readers_) {
      const std::int64_t lag = reader.records->lag();
      meter->set_lag(reader.partition, reader.records->knows_lag() ? lag : kUnknownLag);
      growth += std::max<std::int64_t>(lag - reader.lag, 0);
    }
    lag_growth = growth;
  } catch (...) {
    // The next batch asks too, and fails with the cause.
  }
}

RowCache& Executor::rows(std::size_t state) {
  if (!writers_[state]) writers_[state] = running;
  return *caches_[state];
}

void Executor::begin() {
  txid = batch_.cut.txid;
  now = batch_.operators_now();
  closing = batch_.cut.closing;
  singly = batch_.cut.singly;
  held_bytes = late_records = tombstones = 0;
  late_drops.clear();
  believed_.clear();
  waited.clear();

  std::size_t cached = 0;
  for (const auto& cache : caches_) {
    cache->begin(txid, *batch_.view);
    cached += cache->bytes();
  }
  if (const std::size_t limit = batch_.cache_share(); cached > limit) {
    const double keep = static_cast<double>(limit) / static_cast<double>(cached);
    for (const auto& cache : caches_) {
      cache->shrink_to(static_cast<std::size_t>(keep * static_cast<double>(cache->bytes())));
    }
  }
  if (!pipeline_ && batch_.cut.from.fill) {
    const FillScope& scope = fill_.emplace(plan_, *batch_.cut.from.fill);
    pipeline_.emplace(plan_, *this, std::bind_front(&FillScope::runs, &scope),
                      std::bind_front(&FillScope::connects, &scope));
  } else if (!pipeline_) {
    pipeline_.emplace(plan_, std::nullopt, *this);
  }
  if (!is_migration(job_.catalog, batch_.cut)) {
    migrator_.reset();
  } else if (!migrator_) {
    migrator_.emplace(job_, batch_, *this, first_shard(thread, threads, shards),
                      first_shard(thread + 1, threads, shards));
  }
  open_readers();
}

void Executor::open_readers() {
  for (; known_partitions_ < batch_.inputs.progress.size(); ++known_partitions_) {
    const auto id = static_cast<std::uint32_t>(known_partitions_);
    const std::optional<std::size_t> index = batch_.inputs.partitions[id].source;
    if (!index) continue;
    const PlanSource& source = plan_.sources[*index];
    if (job_.reader_of(id, source) != thread) continue;
    enter(source.node);
    readers_.push_back({id, &source, ask_source(source.name, [&] {
                          if (source.open) return source.open(*this, id);
                          return job_.sources[*index]->open(partition(id).partition,
                                                            partition(id).position,
                                                            thread - job_.first_thread());
                        })});
    rota_.add(*index, partition(id).partition);
  }
}

std::vector<Executor::Reader*> Executor::due_readers() {
  rota_.begin(batch_.started, batch_.inputs.needs_all_readers());
  std::vector<Reader*> due;
  for (const std::size_t index : rota_.due()) {
    Reader& reader = *due.emplace_back(&readers_[index]);
    reader.diversions.clear();
    for (const Diversion& diversion : batch_.cut.diversions) {
      if (diversion.partition != reader.partition) continue;
      reader.diversions.emplace(diversion.offset, &diversion);
    }
  }
  const auto first = std::ranges::lower_bound(due, next_partition_, {}, &Reader::partition);
  std::ranges::rotate(due, first);
  return due;
}

void Executor::end() {
  for (auto& cache : caches_) cache.reset();
}

void Executor::read_sources() {
  const bool whole = job_.options.whole_batches && batch_.cut.max_records > 0;
  const std::size_t max_records = whole ? ~std::size_t{0} : batch_.cut.max_records;
  // The budget of records is a forecast, which a source or function that slows down can upset.
  const auto deadline = batch_.started + std::min(job_.options.batch_timeout / 8,
                                                  std::max(kReadingTime, job_.options.latency / 2));
  const auto status = [&](const Reader& reader) -> PartitionStatus& {
    return batch_.inputs.partitions[reader.partition];
  };
  const auto lag_of = [&](const Reader& reader) {
    return ask_source(reader.source->name, [&] { return reader.records->lag(); });
  };
  const auto may_read = [&](const Reader& reader) {
    return !batch_.inputs.holds(reader.partition) && !status(reader).waits && !has_filled(reader);
  };
  const auto is_behind = [&](const Reader* due) {
    const Reader& reader = *due;
    if (!may_read(reader) || lag_of(reader) == 0) return false;
    return !status(reader).stops_at_mark || ask_source(reader.source->name, [&] {
      return reader.records->mark_state() != Mark::reached;
    });
  };

  std::int64_t backlog = 0;
  bool is_known = true;
  const std::vector<Reader*> due = due_readers();
  for (const Reader* one : due) {
    const Reader& reader = *one;
    if (status(reader).sets_mark) ask_source(reader.source->name, [&] { reader.records->mark(); });
    if (!status(reader).waits) backlog += lag_of(reader);
    is_known &= !reader.source->open;  // A spout cannot tell.
  }
  const auto has_read_enough = [&](Clock::time_point time) {
    // Under a steady load there is always more, and what has been read would wait for it.
    const bool cleared = is_known && std::cmp_greater_equal(result_.records, backlog);
    return time >= deadline || (cleared && time >= batch_.started + job_.options.latency / 2) ||
           batch_bytes() >= job_.budget.batch / job_.options.threads;
  };

  auto last_read = Clock::now();
  std::uint64_t signals = job_.input.count();
  for (std::size_t turn = 0, empty_reads = 0; !due.empty() && max_records > 0 && !migrator_;) {
    if (interrupted) throw Abandoned();
    Reader& reader = *due[turn++ % due.size()];
    next_partition_ = reader.partition + 1;
    const std::size_t limit = std::min<std::size_t>(kChunkItems, max_records - result_.records);
    if (may_read(reader) && read_chunk(reader, limit) > 0) {
      status(reader).active_at = now;
      empty_reads = 0;
      last_read = Clock::now();
      result_.full = result_.records >= max_records;
      result_.more = result_.full || (!whole && has_read_enough(last_read));
      if (result_.more) break;
    } else if (++empty_reads >= due.size()) {
      const auto patience = std::min(deadline, last_read + kFetchWait);
      if (std::ranges::none_of(due, is_behind)) break;
      if (Clock::now() >= patience) {
        // The rest of a backlog must not wait for --latency.
        result_.more = result_.records > 0;
        break;
      }
      job_.input.wait(signals, patience);
      signals = job_.input.count();
      empty_reads = 0;
    }
  }

  // A partition that has had records meanwhile must not be taken for idle.
  rota_.update();
  for (const std::size_t index : rota_.due())
    ask_source(readers_[index].source->name, [&] { take_stock(readers_[index]); });
}

void Executor::take_stock(Reader& reader) {
  PartitionReader& records = *reader.records;
  PartitionStatus& status = batch_.inputs.partitions[reader.partition];
  const ReaderStatus before = status;
  PartitionProgress& progress = batch_.inputs.progress[reader.partition];
  progress.position = records.position();
  status.caught_up = records.caught_up();
  status.lag = reader.lag = records.lag();
  status.knows_lag = records.knows_lag();
  if (const std::optional<std::int64_t> end = fill_end(reader.partition)) {
    status.lag = std::max<std::int64_t>(0, *end - progress.position.offset);
    status.caught_up = status.lag == 0;
  }
  if (meter != nullptr)
    meter->set_lag(reader.partition, status.knows_lag ? status.lag : kUnknownLag);
  if (reader.source->event_time && reader.source->event_time->idle && !fill_) {
    const auto [since, until] = records.quiet();
    status.quiet_since = shifted(now, -since);
    status.quiet_until = shifted(now, -until);
  }
  if (status.sets_mark || before.mark == Mark::sought || before.mark == Mark::ahead) {
    status.mark = records.mark_state();
  }
  const bool is_polled = status.stops_at_mark && !status.waits && before.mark == Mark::reached;
  result_.more |= status.mark != before.mark ||
                  (status.lag > 0 && (is_polled || batch_.inputs.holds(reader.partition)));
  if (!std::exchange(reader.is_known, true) || before != status || status.active_at == now ||
      progress != batch_.cut.from.partitions[reader.partition]) {
    result_.changed.push_back(reader.partition);
  }
}

std::size_t Executor::read_chunk(Reader& reader, std::size_t limit) {
  enter(reader.source->node);
  const PartitionStatus& status = batch_.inputs.partitions[reader.partition];
  auto records = ask_source(reader.source->name, [&] {
    if (!status.stops_at_mark) return reader.records->read(limit);
    return reader.records->read_to_mark(limit);
  });
  if (const std::optional<std::int64_t> end = fill_end(reader.partition))
    records = {records.begin(), std::ranges::lower_bound(records, *end, {}, &RawRecord::offset)};
  result_.records += records.size();
  if (!records.empty()) result_.outcomes.read[reader.partition] += records.size();
  if (meter != nullptr) meter->in[reader.source->node].add(records.size());
  const auto process = [&](std::size_t from, std::size_t to) {
    const SourceChunk chunk{records.subspan(from, to - from), reader.partition};
    if (from < to) pipeline_->push(reader.source->node, chunk);
  };
  std::size_t next = 0;
  for (std::size_t at = 0; (fill_ || !reader.diversions.empty()) && at < records.size(); ++at) {
    if (fill_ && batch_.cut.from.skipped.contains({reader.partition, records[at].offset})) {
      process(std::exchange(next, at + 1), at);
      continue;
    }
    const auto [first, last] = reader.diversions.equal_range(records[at].offset);
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      const std::uint32_t check = entry.second->check;
      return check == 0 || check == check_of(reader.partition, entry.first);
    });
    if (found == last) continue;
    process(std::exchange(next, at + 1), at);
    obey(*found->second, records[at]);
  }
  process(next, records.size());
  return records.size();
}

std::size_t Executor::batch_bytes() const {
  std::size_t bytes = held_bytes;
  for (const Buffer& sent : sent_) bytes += sent.size();
  for (const OutboxWriter& writer : outboxes_) bytes += writer.bytes();
  return bytes;
}

bool Executor::reads_topic(std::string_view topic) const {
  return std::ranges::any_of(batch_.cut.from.partitions, [&](const PartitionProgress& known) {
    return known.partition.topic == topic;
  });
}

bool Executor::has_new_stamp(const Meta& origin) const {
  const auto& before = batch_.cut.from.partitions;
  // Once a loss has been accepted, offsets may have gone back.
  return batch_.cut.from.interventions.empty() && origin.rank == 0 && !origin.early &&
         origin.partition < before.size() &&
         origin.offset >= before[origin.partition].position.offset;
}

const Diversion* Executor::held_diversion(const Meta& origin) const {
  const auto found = std::ranges::find_if(batch_.cut.diversions, [&](const Diversion& diversion) {
    return diversion.partition == origin.partition && diversion.offset == origin.offset &&
           diversion.check == 0;
  });
  return found == batch_.cut.diversions.end() ? nullptr : &*found;
}

void Executor::divert_held(const Meta& origin, std::string_view value, bool had_begun) {
  Diversion diversion = *held_diversion(origin);
  if (had_begun) diversion.cause += " (its earlier matches had already committed)";
  obey(diversion, {.value = value, .offset = origin.offset});
}

void Executor::obey(const Diversion& diversion, const RawRecord& record) {
  if (!diversion.late_for.empty()) ++late_drops[{diversion.partition, diversion.late_for}];
  if (!diversion.thrower.empty()) {
    return divert(diversion.partition, record, diversion.thrower + ": " + diversion.cause,
                  !diversion.late_for.empty());
  }
  result_.skipped.emplace(diversion.partition, diversion.offset);
  result_.interventions.push_back(
      fmt::format("txid {}: skipped {}", txid,
                  record_address(batch_.cut.from, diversion.partition, diversion.offset)));
  divert(diversion.partition, record, "--skip names it");
}

void Executor::divert(std::uint32_t id, const RawRecord& record, std::string cause, bool is_late) {
  // The rest of the job may have taken the record, or have a dead letter for it already.
  if (fill_) cause += " (while a new state was filled)";
  const auto where = [&] { return name_record(id, record.offset); };
  const auto earlier = batch_.cut.from.counters.find("rejected");
  const std::uint64_t total = earlier == batch_.cut.from.counters.end() ? 0 : earlier->second;
  if (!is_late) ++result_.outcomes.rejected[id];
  if (total + result_.rejected++ < kLoggedRejections) {
    log_warning(fmt::format("rejecting {}: {}", where(), cause));
  }
  if (result_.rejections.size() < kRecentNotes) {
    const auto text = [](auto bytes) {
      return bytes ? std::optional(shown(*bytes)) : std::nullopt;
    };
    result_.rejections.push_back({txid, now, shown(where()), text(record.key), text(record.value),
                                  shown(cause), id == kNoPartition ? "" : partition(id).source});
  }
  if (outboxes_.size() == plan_.sinks.size()) return;
  DeadLetterOrigin origin{.txid = txid};
  if (id != kNoPartition) {
    const PartitionProgress& from = partition(id);
    origin = {from.source, from.partition.topic, from.partition.number};
  }
  try {
    add_dead_letter(outboxes_.back(), origin, record, cause);
  } catch (const Error& error) {
    abandon(
        {{.kind = Kind::fatal,
          .cause = fmt::format("the dead letter for {} cannot be kept: {}. Send dead letters to "
                               "a sink that takes larger records, such as a file",
                               where(), error.what())}});
  }
}

std::string Executor::place(std::uint32_t id, std::int64_t offset) const {
  const auto reader = std::ranges::find(readers_, id, &Reader::partition);
  if (reader == readers_.end()) return {};
  if (std::string named = reader->records->place(offset); !named.empty()) return named;
  const Partition& from = batch_.cut.from.partitions[id].partition;
  return fmt::format("topic {}, partition {}, offset {}", from.topic, from.number, offset);
}

std::string Executor::name_record(std::uint32_t id, std::int64_t offset) const {
  if (id == kNoPartition) return "a computed row";
  const std::string own = place(id, offset);
  return own.empty() ? record_address(batch_.cut.from, id, offset) : own;
}

std::uint32_t Executor::check_of(std::uint32_t id, std::int64_t offset) const {
  const auto reader = std::ranges::find(readers_, id, &Reader::partition);
  if (reader == readers_.end() || offset < batch_.cut.from.partitions[id].position.offset) return 0;
  const std::string named = reader->records->place(offset);
  return named.empty() ? 0 : static_cast<std::uint32_t>(stable_hash(named) % 999'999) + 1;
}

void Executor::abandon(Blame blame) {
  // Diversions found so far count for more than a retry, which the replay will meet again.
  if (!result_.blame || blame.failure.kind > result_.blame->failure.kind) {
    result_.blame = std::move(blame);
  }
  throw Abandoned();
}

void Executor::reject(std::size_t node, std::uint32_t id, const RawRecord& record) {
  bool is_bad_record = false;
  try {
    throw;
  } catch (const Retry&) {
    is_bad_record = false;
  } catch (const Misconfigured&) {
    is_bad_record = false;
  } catch (const std::bad_alloc&) {
    is_bad_record = false;
  } catch (const std::exception&) {
    is_bad_record = true;
  } catch (...) {
    is_bad_record = false;
  }
  if (is_bad_record && job_.options.on_error != OnError::stop) {
    divert(id, record, plan_.nodes[node].name + ": " + current_cause());
  } else {
    threw(node, {.offset = record.offset, .partition = id});
  }
}

void Executor::threw(std::size_t node, const Meta& origin) {
  const std::string& name = plan_.nodes[node].name;
  try {
    throw;
  } catch (const Abandoned&) {
    throw;
  } catch (const RetryLess& retry) {
    abandon({{.cause = retry.what(), .records = 1}});
  } catch (const Retry& retry) {
    abandon({{.cause = fmt::format("{} asked for a retry: {}", name, retry.what())}});
  } catch (const StorageFailure&) {
    abandon({.failure = current_fatal_failure(), .of_disk = true});
  } catch (const std::bad_alloc&) {
    // The record may be sound, so no policy leaves it out.
    std::string cause = name + " ran out of memory";
    if (origin.partition != kNoPartition)
      cause += " on " + name_record(origin.partition, origin.offset);
    abandon({{.kind = Kind::fatal, .cause = std::move(cause)}});
  } catch (const Misconfigured& error) {
    abandon({{.kind = Kind::fatal, .cause = fmt::format("{}: {}", name, error.what())}});
  } catch (const BadRow& row) {
    const std::string cause = name + ": " + current_cause();
    if (job_.options.on_error != OnError::stop)
      return divert(kNoPartition, {.value = row.json()}, cause);
    abandon({{.kind = Kind::fatal,
              .cause = fmt::format("{}. No single record is to blame; the row is {}", cause,
                                   shown(row.json())),
              .remedy = "To leave out such rows, and any bad record",
              .flag = "--on-error skip"}});
  } catch (const Overflow&) {
    if (!singly) abandon({{.kind = Kind::divert, .cause = current_cause(), .singly = true}});
  } catch (...) {
    // It is the record's fault.
  }
  blame({origin.partition, origin.offset, name, current_cause()});
  // The batch is lost, but one replay can divert every such record. Once state is involved, what
  // this one left half done could make an innocent record throw.
  if (stage_ == 0) return;
  result_.blame->failure.records = 1;
  throw Abandoned();
}

void Executor::blame(Diversion record) {
  if (record.partition == kNoPartition) {
    abandon({{.kind = Kind::fatal,
              .cause = fmt::format("{} failed in batch {}, and no single record is to blame: {}",
                                   record.thrower, txid, record.cause)}});
  }
  if (job_.options.on_error == OnError::stop) abandon({{.kind = Kind::fatal}, std::move(record)});
  if (!result_.blame) result_.blame = {{.kind = Kind::divert}};
  result_.blame->failure.diversions.push_back(std::move(record));
}

std::span<Buffer> Executor::outgoing(std::size_t node) {
  return std::span(sent_).subspan(node * threads, threads);
}

std::string_view Executor::incoming(std::size_t node, std::size_t from) {
  return batch_.incoming(node, from, thread);
}

}  // namespace tine::detail
