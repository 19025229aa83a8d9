#include "spout_task.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shell_spout.hpp"
#include "tine/detail/log.hpp"

namespace tine::storm {
namespace {

/// A slow spout gives way to its thread's other partitions after so long.
constexpr Duration kTurn{20};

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
  chunk.clear();
  chunk_offset = first.offset;
  if (!std::exchange(active_, true)) spout_->activate();
  report_outcomes();

  idle_ = false;
  const auto deadline = Clock::now() + kTurn;
  while (chunk.size() < limit) {
    if (unread_.empty()) {
      if (tracks_ && pending_.size() >= graph().options.max_spout_pending) return;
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

void SpoutTask::report_outcomes() {
  while (!pending_.empty() && (pending_.front().failed || pending_.front().txid <= committed_)) {
    const Pending done = std::move(pending_.front());
    pending_.pop_front();
    if (done.failed) {
      spout_->fail(done.message_id);
    } else {
      spout_->ack(done.message_id);
    }
  }
}

void SpoutTask::fail(std::int64_t offset) {
  const auto found = std::ranges::lower_bound(pending_, offset, {}, &Pending::offset);
  if (found != pending_.end() && found->offset == offset) found->failed = true;
}

void SpoutTask::fail_uncommitted() {
  for (Pending& tuple : pending_) tuple.failed |= tuple.txid > committed_;
}

void SpoutTask::pause() {
  try {
    report_outcomes();
    if (std::exchange(active_, false)) spout_->deactivate();
  } catch (const std::exception& error) {
    detail::log_warning(fmt::format("{} failed as it was deactivated: {}", title(), error.what()));
  }
}

}  // namespace tine::storm
