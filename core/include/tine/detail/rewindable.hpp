#pragma once

#include "tine/time.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

/// A sink whose destination can be put back as it was at a *mark*, which is named by a savepoint's
/// time. Calls throw as Sink::open does.
class Rewindable {
 public:
  virtual ~Rewindable() = default;

  /// Keeps every slot's writer out for a few seconds, or until `mark`. Returns the highest cursor.
  virtual TxId hold() = 0;
  /// After `hold`. Marks from before `oldest` are forgotten.
  virtual void mark(Time name, Time oldest) = 0;
  virtual bool has_mark(Time name) = 0;
  /// Safe to repeat. Later marks stay good.
  virtual void rewind(Time name) = 0;
};

}  // namespace tine::detail
