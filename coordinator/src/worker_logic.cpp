#include "tine/detail/worker_logic.hpp"

#include <algorithm>
#include <utility>

namespace tine::detail {
namespace {

constexpr std::size_t kMaxUnreleasedCheckpoints = 2;

}  // namespace

void WorkerLogic::roll_forward(DeltaLog& log, TxId checkpoint, TxId through, TxId delivered) {
  log_ = &log;
  log.replay(std::min(delivered, checkpoint), through, [&](const Delta& delta) {
    if (delta.txid > checkpoint) apply(delta);
    if (delta.txid > delivered) offer(delta);
  });
  revealed_ = through;
}

void WorkerLogic::on_processed(Delta delta, BatchReport report) {
  processed_ = std::move(delta);
  protocol_.on_processed(std::move(report));
}

std::size_t WorkerLogic::pending_bytes() const {
  std::size_t bytes =
      processed_.changes ? processed_.changes->size() + processed_.outbox->size() : 0;
  for (const Delta& delta : appended_) bytes += delta.changes->size() + delta.outbox->size();
  return bytes;
}

/// One undelivered row keeps the log from being trimmed, however little output there is.
bool WorkerLogic::has_room() const { return checkpoints_.size() <= kMaxUnreleasedCheckpoints; }

bool WorkerLogic::advance() {
  for (; !checkpoints_.empty() && delivered_through(checkpoints_.front());
       checkpoints_.pop_front()) {
    release(checkpoints_.front());
  }
  if (wanted_checkpoint_ && revealed_ >= *wanted_checkpoint_) {
    wanted_checkpoint_.reset();
    checkpoint_now();
  }
  if (idle() && has_room()) protocol_.on_room(wants_batch());
  auto commands = protocol_.advance();
  for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  return !commands.empty();
}

void WorkerLogic::obey(WorkerProtocol::Process& command) {
  work_wanted_ = false;
  process(std::move(command.cut));
}

void WorkerLogic::obey(WorkerProtocol::Append command) {
  if (command.txid != processed_.txid) throw std::logic_error("a batch to log was not processed");
  write(command.epoch, appended_.emplace_back(std::exchange(processed_, {})));
}

void WorkerLogic::obey(WorkerProtocol::Reveal& command) {
  for (; revealed_ < command.entry.txid; appended_.pop_front()) {
    if (appended_.empty()) throw std::logic_error("a batch to reveal was not logged");
    reveal(appended_.front());
  }
  committed(std::move(command.entry));
}

void WorkerLogic::obey(WorkerProtocol::Recover& command) {
  epoch_ = command.entry.epoch;
  const bool dropped = !appended_.empty() && appended_.back().txid > command.entry.txid;
  appended_.clear();
  log_->replay(revealed_, command.entry.txid, [&](const Delta& delta) { reveal(delta); });
  recovered(std::move(command.entry), dropped);
  work_wanted_ = true;
}

void WorkerLogic::reveal(const Delta& delta) {
  apply(delta);
  revealed_ = delta.txid;
  offer(delta);
}

}  // namespace tine::detail
