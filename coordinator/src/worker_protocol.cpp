#include "tine/detail/worker_protocol.hpp"

#include <utility>

namespace tine::detail {

void WorkerProtocol::on_message(ToWorker message) {
  std::visit(
      Overloaded{
          [&](Reset& reset) {
            if (reset.decided.epoch <= epoch_) return;
            epoch_ = reset.decided.epoch;
            appended_ = revealed_ = reset.decided.txid;
            attempt_ = 0;
            processed_ = false;
            said_.reset();
            cut_.reset();
            reset_ = std::move(reset.decided);
            if (processing_) commands_.emplace_back(Cancel{});
          },
          [&](Cut& cut) {
            if (cut.epoch != epoch_ || cut.attempt != attempt_.next() || cut.txid != appended_ + 1)
              return;
            attempt_ = cut.attempt;
            processed_ = false;
            said_.reset();
            cut_ = std::move(cut);
          },
          [&](Prepare prepare) {
            if (prepare.epoch != epoch_ || prepare.attempt != attempt_ || !processed_) return;
            processed_ = false;
            commands_.emplace_back(Append{epoch_, ++appended_});
          },
          [&](Decided& decided) {
            if (decided.entry.epoch != epoch_ || decided.entry.txid <= revealed_) return;
            revealed_ = decided.entry.txid;
            commands_.emplace_back(Reveal{std::move(decided.entry)});
          },
      },
      message);
}

void WorkerProtocol::on_room(bool work) {
  if (!idle() || said_ >= work) return;
  said_ = work;
  commands_.emplace_back(Send{Ready{epoch_, attempt_, work}});
}

bool WorkerProtocol::end_attempt() { return std::exchange(processing_, std::nullopt) == epoch_; }

void WorkerProtocol::on_processed(BatchReport report) {
  if (!end_attempt()) return;
  processed_ = !report.has_work();
  commands_.emplace_back(Send{Processed{epoch_, attempt_, std::move(report)}});
  if (!processed_) commands_.emplace_back(Append{epoch_, ++appended_});
}

void WorkerProtocol::on_failed(Failure failure) {
  if (end_attempt())
    commands_.emplace_back(Send{Failed{epoch_, std::move(failure), appended_ + 1}});
}

void WorkerProtocol::on_append_failed(Epoch epoch, TxId txid, std::string cause) {
  if (epoch == epoch_)
    commands_.emplace_back(Send{Failed{epoch, {.cause = std::move(cause)}, txid}});
}

void WorkerProtocol::on_appended(Epoch epoch, TxId txid) {
  if (epoch == epoch_) commands_.emplace_back(Send{Prepared{epoch, txid}});
}

std::vector<WorkerProtocol::Command> WorkerProtocol::advance() {
  if (!processing_) {
    if (reset_) commands_.emplace_back(Recover{*std::exchange(reset_, std::nullopt)});
    if (cut_) {
      processing_ = cut_->epoch;
      commands_.emplace_back(Process{*std::exchange(cut_, std::nullopt)});
    }
  }
  return std::exchange(commands_, {});
}

}  // namespace tine::detail
