#pragma once

#include <vector>

#include "database.hpp"
#include "tine/detail/ledger.hpp"

namespace tine::detail {

/// The ledger and the delta log of a job with one worker. Appended deltas wait in memory, and reach
/// the disk in the one synced write that decides them.
class EmbeddedLog final : public Ledger, public DeltaLog {
 public:
  explicit EmbeddedLog(const Database& database);

  LedgerEntry raise_epoch() override;
  void decide(const LedgerEntry& entry) override;

  void append(Epoch epoch, const Delta& delta) override;
  void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) override;
  void trim(TxId through) override;

  LedgerEntry decided() const;
  TxId trimmed() const;

 private:
  const Database& database_;
  Epoch epoch_ = 0;
  TxId decided_ = 0;
  std::vector<Delta> appended_;
};

}  // namespace tine::detail
