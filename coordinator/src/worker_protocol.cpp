#include "tine/detail/worker_protocol.hpp"

#include <utility>

namespace tine::detail {

void WorkerProtocol::on_message(ToWorker message) {
  std::visit(Overloaded{
                 [&](Reset& reset) {
                   if (reset.decided.epoch <= epoch_) return;
                   epoch_ = reset.decided.epoch;
                   appended_ = revealed_ = reset.decided.txid;
                   asked_ = false;
                   cut_.reset();
                   reset_ = std::move(reset.decided);
                   if (processing_) commands_.emplace_back(Cancel{});
                 },
                 [&](Cut& cut) {
                   if (cut.epoch != epoch_ || cut.txid != appended_ + 1) return;
                   asked_ = false;
                   cut_ = std::move(cut);
                 },
                 [&](Prepare prepare) {
                   if (prepare.epoch != epoch_ || prepare.txid != appended_ + 1) return;
                   appended_ = prepare.txid;
                   commands_.emplace_back(Append{epoch_, appended_});
                 },
                 [&](Decided& decided) {
                   if (decided.entry.epoch != epoch_ || decided.entry.txid <= revealed_) return;
                   revealed_ = decided.entry.txid;
                   commands_.emplace_back(Reveal{std::move(decided.entry)});
                 },
             },
             message);
}

void WorkerProtocol::on_work() {
  asked_ = true;
  commands_.emplace_back(Send{WorkAvailable{epoch_}});
}

std::optional<TxId> WorkerProtocol::end_attempt() {
  const Attempt attempt = std::exchange(processing_, std::nullopt).value();
  return attempt.epoch == epoch_ ? std::optional(attempt.txid) : std::nullopt;
}

void WorkerProtocol::on_processed(BatchReport report) {
  if (const auto txid = end_attempt()) {
    commands_.emplace_back(Send{Processed{epoch_, *txid, std::move(report)}});
  }
}

void WorkerProtocol::on_failed(Failure failure) {
  if (end_attempt()) commands_.emplace_back(Send{Failed{epoch_, std::move(failure)}});
}

void WorkerProtocol::on_appended(Epoch epoch, TxId txid) {
  if (epoch == epoch_) commands_.emplace_back(Send{Prepared{epoch, txid}});
}

std::vector<WorkerProtocol::Command> WorkerProtocol::advance() {
  if (!processing_) {
    if (reset_) commands_.emplace_back(Recover{*std::exchange(reset_, std::nullopt)});
    if (cut_) {
      processing_ = Attempt{cut_->epoch, cut_->txid};
      commands_.emplace_back(Process{*std::exchange(cut_, std::nullopt)});
    }
  }
  return std::exchange(commands_, {});
}

}  // namespace tine::detail
