#include "bolt_task.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shell_bolt.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/shard.hpp"

namespace tine::storm {
namespace {

using detail::StormAccess;

/// Between batches, a bolt's own threads wait once they have emitted so many tuples.
constexpr std::size_t kMaxEmittedAhead = 4096;

}  // namespace

/// All of a task's rows are in one shard, which its thread owns.
class BoltTask::Rows final : public detail::TaskRows {
 public:
  Rows(BoltTask& task, std::size_t state) : task_(task), state_(state) {}

  std::optional<std::string_view> get(std::string_view key) override {
    const detail::Row& row = load(key);
    return row.exists() ? std::optional(row.value()) : std::nullopt;
  }

  void set(std::string_view key, std::optional<std::string_view> value) override {
    detail::Row& row = load(key);
    if (value) {
      cache().put(row, *value);
    } else if (row.exists()) {
      cache().erase(row);
    }
  }

  void for_each(const std::function<void(std::string_view, std::string_view)>& visit) override {
    cache().for_each([&](std::string_view key, std::string_view value) {
      if (owns(key)) visit(key, value);
    });
  }

 private:
  detail::Context& context() const {
    const std::lock_guard lock(task_.outflow_.mutex);
    if (task_.outflow_.executor != std::this_thread::get_id()) {
      throw Error("a state may be used only inside prepare and execute");
    }
    return *task_.outflow_.context;
  }

  detail::RowCache& cache() const { return context().rows(task_.declared().first_state + state_); }

  bool owns(std::string_view key) const {
    const auto tasks = static_cast<std::uint32_t>(task_.declared().tasks);
    return detail::shard_of_hash(detail::stable_hash(key), tasks) == task_.index();
  }

  detail::Row& load(std::string_view key) const {
    if (!owns(key)) {
      throw Error(fmt::format(
          "task {} used a key of state \"{}\" that belongs to another task; the key must be what "
          "the bolt's fields grouping hashes",
          task_.id(), task_.declared().states[state_].name));
    }
    return cache().load(
        key, detail::shard_of_task(task_.index(), task_.declared().tasks, context().shards));
  }

  BoltTask& task_;
  std::size_t state_;
};

BoltTask::BoltTask(const Graph& graph, const Component& declared, std::size_t index,
                   Outflow& outflow)
    : GraphTask(graph, declared, index),
      outflow_(outflow),
      router_(graph, declared, index, *outflow.context) {
  for (std::size_t state = 0; state < declared.states.size(); ++state) {
    states_.push_back(std::make_unique<Rows>(*this, state));
  }
  if (declared.shell) {
    bolt_.reset(shell_ = new ShellBolt(*this));
  } else {
    bolt_ = declared.make_bolt();
  }
  bolt_->prepare(*this, *this);
}

BoltTask::~BoltTask() {
  try {
    bolt_->cleanup();
  } catch (const std::exception& error) {
    detail::log_warning(fmt::format("{} failed as it cleaned up: {}", title(), error.what()));
  }
}

detail::TaskRows& BoltTask::rows(const std::string& name, const detail::Schema& key,
                                 const detail::Schema& value) {
  const std::vector<detail::StateSpec>& specs = declared().states;
  const auto spec = std::ranges::find(specs, name, &detail::StateSpec::name);
  if (spec == specs.end()) {
    throw Error(fmt::format("it was not declared to keep a state \"{}\"; it keeps: {}", name,
                            detail::names_of(specs)));
  }
  if (to_string(key) != to_string(spec->key) || to_string(value) != to_string(spec->value)) {
    throw Error(fmt::format("state \"{}\" maps {} to {}, not {} to {}", name, to_string(spec->key),
                            to_string(spec->value), to_string(key), to_string(value)));
  }
  return *states_[static_cast<std::size_t>(spec - specs.begin())];
}

std::vector<TaskId> BoltTask::emit(std::span<const Tuple> anchors, Values values, To to) {
  std::vector<TupleId> ids(anchors.size());
  std::ranges::transform(anchors, ids.begin(), StormAccess::id);
  return emit_by_id(ids, std::move(values), to);
}

std::vector<TaskId> BoltTask::emit_by_id(std::span<const TupleId> anchors, Values values,
                                         const To& to) {
  std::unique_lock lock(outflow_.mutex);
  outflow_.room.wait(lock, [&] {
    return outflow_.context != nullptr || outflow_.closing ||
           outflow_.emitted.size() < kMaxEmittedAhead;
  });
  Emission emission = router_.route(std::move(values), to);
  // One that is anchored to a failed batch's tuples goes too: it may also stand for their replay.
  if (outflow_.closing) return emission.targets;
  emission.lineage = lineage_of(anchors);
  outflow_.emitted.push_back(std::move(emission));
  if (outflow_.emitted.size() == detail::kChunkItems) outflow_.announce();
  return outflow_.emitted.back().targets;
}

Lineage BoltTask::lineage_of(std::span<const TupleId> anchors) const {
  Lineage lineage;
  for (const TupleId id : anchors) {
    const auto anchor = open_.find(id);
    if (anchor == open_.end()) continue;
    const auto& [roots, origin] = anchor->second;
    lineage.origin = lineage.roots.empty() || lineage.origin == origin ? origin : Root{};
    lineage.roots.insert(lineage.roots.end(), roots.begin(), roots.end());
  }
  std::ranges::sort(lineage.roots);
  lineage.roots.erase(std::ranges::unique(lineage.roots).begin(), lineage.roots.end());
  // Exactly once cannot lose a tuple for want of an anchor.
  if (graph().options.delivery == Delivery::exactly_once) lineage.roots.resize(1);
  return lineage;
}

void BoltTask::close(Open::iterator tuple) {
  open_.erase(tuple);
  if (!quiet_since_) return;
  const auto now = Clock::now();
  // No tick follows one that it is busy with. That is work, and much of it must shrink the batch.
  const auto ticked = std::max(last_tick_, *quiet_since_);
  const bool worked =
      declared().tick && now - ticked > *declared().tick + declared().message_timeout / 8;
  longest_quiet_ = std::max(longest_quiet_, (worked ? ticked : now) - *quiet_since_);
  quiet_since_ = now;
  if (open_.empty()) outflow_.announce();
}

void BoltTask::close_failed(Open::iterator tuple, std::string_view cause) {
  outflow_.failed.push_back({std::move(tuple->second), fmt::format("{} {}", title(), cause)});
  close(tuple);
  outflow_.announce();
}

bool BoltTask::ack(TupleId id) {
  const std::lock_guard lock(outflow_.mutex);
  const auto tuple = open_.find(id);
  if (tuple == open_.end()) return false;
  close(tuple);
  return true;
}

void BoltTask::fail(TupleId id, std::string_view cause) {
  const std::lock_guard lock(outflow_.mutex);
  if (const auto tuple = open_.find(id); tuple != open_.end()) close_failed(tuple, cause);
}

void BoltTask::fail_through(TupleId last, std::string_view cause) {
  const std::lock_guard lock(outflow_.mutex);
  while (!open_.empty() && open_.begin()->first <= last) close_failed(open_.begin(), cause);
}

bool BoltTask::may_repeat(TupleId id) const {
  const std::lock_guard lock(outflow_.mutex);
  const auto tuple = open_.find(id);
  return tuple != open_.end() &&
         std::ranges::count(tuple->second.roots, detail::kNoPartition, &Root::partition) == 0;
}

void BoltTask::announce() {
  const std::lock_guard lock(outflow_.mutex);
  outflow_.announce();
}

void BoltTask::execute(std::size_t stream, TaskId sender, Values values, Lineage lineage) {
  const TupleId id = ++last_id_;
  if (!lineage.roots.empty()) {
    const std::lock_guard lock(outflow_.mutex);
    open_.emplace_hint(open_.end(), id, std::move(lineage));
  }
  try {
    bolt_->execute(StormAccess::tuple(graph().streams[stream].shape, sender, std::move(values), id),
                   *this);
  } catch (const Retry& retry) {
    // It may have acked already, and left its state half changed.
    if (graph().options.delivery == Delivery::exactly_once) {
      throw detail::RetryLess(fmt::format("{} failed a tuple: {}", title(), retry.what()));
    }
    fail(id, fmt::format("failed a tuple: {}", retry.what()));
  }
}

void BoltTask::tick() {
  // Ticks do not pile up before a child that is slow or away.
  if (shell_ != nullptr && !shell_->has_read_ticks()) return;
  {
    const std::lock_guard lock(outflow_.mutex);
    last_tick_ = Clock::now();
  }
  static const auto shape = std::make_shared<const detail::StreamShape>(
      detail::StreamShape{"__system", "__tick", {"rate_secs"}});
  const std::int64_t period = declared().tick->count();
  Values rate(1, period % 1000 == 0 ? Value(period / 1000) : static_cast<double>(period) / 1000);
  bolt_->execute(StormAccess::tuple(shape, -1, std::move(rate), ++last_id_), *this);
}

bool BoltTask::settle() {
  // A child that is never done with its ticks must still time out.
  const bool has_read_all = shell_ == nullptr || shell_->has_read_all();
  if (!has_read_all && !shell_->has_read_tuples()) return false;
  const Duration timeout = declared().message_timeout;
  const std::lock_guard lock(outflow_.mutex);
  if (open_.empty()) return has_read_all;
  if (!quiet_since_) quiet_since_ = Clock::now();
  if (Clock::now() - *quiet_since_ < timeout) return false;
  const std::string cause =
      fmt::format("neither acked nor failed {} of its tuples within the message timeout of {}",
                  open_.size(), detail::duration_text(timeout));
  const std::string advice =
      declared().tick ? fmt::format("It ticks every {}; if it acks on ticks, raise {}",
                                    detail::duration_text(*declared().tick), kMessageTimeoutKey)
                      : "It gets no ticks; if it acks on them, set " + kTickKey;
  detail::log_warning(fmt::format("{} {}. {}", title(), cause, advice));
  while (!open_.empty()) close_failed(open_.begin(), cause);
  return has_read_all;
}

bool BoltTask::owes_acks() const {
  const std::lock_guard lock(outflow_.mutex);
  return !open_.empty();
}

Clock::duration BoltTask::end_batch() {
  const std::lock_guard lock(outflow_.mutex);
  quiet_since_.reset();
  return std::exchange(longest_quiet_, {});
}

void BoltTask::forget() {
  if (shell_ != nullptr) shell_->drop_unsent();
  end_batch();
  const std::lock_guard lock(outflow_.mutex);
  open_.clear();
}

}  // namespace tine::storm
