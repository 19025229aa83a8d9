#pragma once

#include <string>

#include "connection.hpp"

namespace tine::detail {

/// Transactions that another connection can find and end. They leave nothing in the session, which
/// a pooler may give to another application once they have committed.
///
/// Each holds a shared advisory lock, its *mark*, only so that it can be found. To commit, it must
/// pass a second lock, the *gate*, which is shut while marked sessions are being ended. So none of
/// them goes to another client between being found and being ended. After a failure, close the
/// connection: a rollback would get around the gate.
class MarkedTransactions {
 public:
  /// Those with the same `name` can end each other. `connection` must outlive this object.
  MarkedTransactions(Connection& connection, const std::string& name);

  void begin();
  void commit();
  /// Ends the session of each one that is open. Call it between transactions.
  void end_others();

 private:
  Connection& connection_;
  /// The locks' keys, as SQL.
  std::string mark_;
  std::string gate_;
};

}  // namespace tine::detail
