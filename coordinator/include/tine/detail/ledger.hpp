#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tine/detail/ids.hpp"
#include "tine/detail/progress.hpp"

// What the protocol stores. Calls may block, and come from one thread.
namespace tine::detail {

struct LedgerEntry {
  Epoch epoch = 0;
  TxId txid = 0;
  Progress progress;

  BOOST_DESCRIBE_CLASS(LedgerEntry, (), (epoch, txid, progress), (), ())
};

/// The only commit point.
class Ledger {
 public:
  virtual ~Ledger() = default;

  /// Shuts out every earlier epoch, then returns what was last decided, under the new epoch.
  virtual LedgerEntry raise_epoch() = 0;

  /// Durably commits every batch through `entry.txid`. If it throws, it may still have done so.
  virtual void decide(const LedgerEntry& entry) = 0;
};

/// All that one worker did in one batch. The protocol does not look inside.
struct Delta {
  TxId txid = 0;
  std::shared_ptr<const std::string> changes;
  std::shared_ptr<const std::string> outbox;
};

class DeltaLog {
 public:
  virtual ~DeltaLog() = default;

  /// The delta is durable by the time that its txid is decided.
  virtual void append(Epoch epoch, const Delta& delta) = 0;

  /// Visits the decided deltas with txids in (after, through], in order. A gap throws.
  virtual void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) = 0;

  /// Deltas through this txid are no longer needed.
  virtual void trim(TxId through) = 0;
};

}  // namespace tine::detail
