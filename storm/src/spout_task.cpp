#include "spout_task.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shell_spout.hpp"
#include "tine/detail/log.hpp"

namespace tine::storm {
namespace {

/// A slow spout gives way to its thread's other partitions after so long.
constexpr Duration kTurn{20};
constexpr std::size_t kMaxBytesAhead = std::size_t{4} << 20;

}  // namespace

SpoutTask::SpoutTask(const Graph& graph, const Component& declared, std::size_t index,
                     const detail::Context& context)
    : GraphTask(graph, declared, index),
      tracks_(graph.options.delivery != Delivery::at_most_once),
      committed_(*context.committed),
      router_(graph, declared, index, context) {
  if (declared.shell) {
    spout_.reset(shell_ = new ShellSpout(*this, *this));
  } else {
    spout_ = declared.make_spout();
  }
  spout_->open(*this, *this);
}

SpoutTask::~SpoutTask() {
  fail_uncommitted();
  for (Unread& tuple : std::exchange(unread_, {})) {
    if (!tuple.message_id.is_null())
      decided_.push_back({0, 0, std::move(tuple.message_id), tracks_});
  }
  pause();
  try {
    spout_->close();
  } catch (const std::exception& error) {
    detail::log_warning(fmt::format("{} failed as it closed: {}", title(), error.what()));
  }
}

detail::TaskRows& SpoutTask::rows(const std::string& /*name*/, const detail::Schema& /*key*/,
                                  const detail::Schema& /*value*/) {
  throw Error("only a bolt can keep state");
}

std::vector<TaskId> SpoutTask::emit(Values values, Value message_id, To to) {
  unread_.push_back({router_.route(std::move(values), to), std::move(message_id)});
  return unread_.back().emission.targets;
}

void SpoutTask::read(TxId txid, Root first, std::size_t limit) {
  if (ahead_.joinable()) {
    ahead_ = {};
    was_ahead_ = !unread_.empty();
  }
  if (ahead_failure_) std::rethrow_exception(ahead_failure_);
  chunk.clear();
  chunk_offset = first.offset;
  if (!std::exchange(active_, true)) spout_->activate();
  decide();
  while (!was_ahead_ && tell_outcome()) {
  }

  idle_ = false;
  const auto deadline = Clock::now() + kTurn;
  while (chunk.size() < limit) {
    if (unread_.empty()) {
      if (was_ahead_ || (tracks_ && unheard() >= declared().max_pending)) return;
      if (!chunk.empty() && Clock::now() >= deadline) return;
      spout_->next_tuple(*this);
      if (unread_.empty()) {
        idle_ = shell_ == nullptr || shell_->answered();
        return;
      }
    }
    auto& [emission, message_id] = unread_.front();
    const Root root{first.partition, first.offset + std::ssize(chunk)};
    if (!message_id.is_null()) {
      pending_.push_back({root.offset, tracks_ ? txid : 0, std::move(message_id)});
      if (tracks_) emission.lineage.roots.push_back(root);
    }
    chunk.push_back(std::move(emission));
    unread_.pop_front();
  }
}

void SpoutTask::read_ahead() {
  was_ahead_ = false;
  // What is read ahead is dropped if the job stops, which only a tracked tuple can afford.
  if (ahead_.joinable() || shell_ == nullptr || !tracks_ || !active_ || idle_ || pending_.empty())
    return;
  ahead_ = std::jthread([this](const std::stop_token& stop) {
    try {
      work_ahead(stop);
    } catch (...) {
      ahead_failure_ = std::current_exception();
    }
  });
}

void SpoutTask::work_ahead(const std::stop_token& stop) {
  std::size_t measured = 0;
  std::string bytes;
  while (!stop.stop_requested()) {
    decide();
    if (tell_outcome()) continue;
    for (; measured < unread_.size(); ++measured)
      put_values(unread_[measured].emission.tuple.values(), bytes);
    if (bytes.size() >= kMaxBytesAhead || unheard() >= declared().max_pending) {
      std::this_thread::sleep_for(Duration(1));
      continue;
    }
    spout_->next_tuple(*this);
    if (unread_.size() == measured) return;
  }
}

std::size_t SpoutTask::unheard() const {
  const std::lock_guard lock(pending_mutex_);
  return unread_.size() + pending_.size() + decided_.size();
}

void SpoutTask::decide() {
  const std::lock_guard lock(pending_mutex_);
  while (!pending_.empty() && (pending_.front().failed || pending_.front().txid <= committed_)) {
    decided_.push_back(std::move(pending_.front()));
    pending_.pop_front();
  }
}

bool SpoutTask::tell_outcome() {
  if (decided_.empty()) return false;
  const Pending done = std::move(decided_.front());
  decided_.pop_front();
  if (done.failed) {
    spout_->fail(done.message_id);
  } else {
    spout_->ack(done.message_id);
  }
  return true;
}

void SpoutTask::fail(std::int64_t offset) {
  const std::lock_guard lock(pending_mutex_);
  const auto found = std::ranges::lower_bound(pending_, offset, {}, &Pending::offset);
  if (found != pending_.end() && found->offset == offset) found->failed = true;
}

void SpoutTask::fail_uncommitted() {
  ahead_ = {};
  was_ahead_ = false;
  for (Pending& tuple : pending_) tuple.failed |= tuple.txid > committed_;
  decide();
}

void SpoutTask::pause() {
  ahead_ = {};
  decide();
  try {
    while (tell_outcome()) {
    }
    if (std::exchange(active_, false)) spout_->deactivate();
  } catch (const std::exception& error) {
    detail::log_warning(fmt::format("{} failed as it was deactivated: {}", title(), error.what()));
  }
}

}  // namespace tine::storm
