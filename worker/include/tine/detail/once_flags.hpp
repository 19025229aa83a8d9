#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/messages.hpp"

// --accept-loss and --drop-state act at the start that they are first given to, and never again.
namespace tine::detail {

/// Notes this start's flags in the ledger, and returns the names whose losses it accepts.
std::set<std::string> spend_flags(const BoundJob& job, LedgerEntry& entry);

/// Whether a loss in this sink is accepted while the ledger is at `txid`.
bool accepts_loss(const std::string& sink, const Progress& progress, TxId txid);
/// Whether that holds for any sink. The next batch then commits even if it is empty, to end it.
bool accepts_sink_loss(const BoundJob& job, const Progress& progress, TxId txid);

/// With a flag that has not had its turn, if it names one that has.
Failure with_unspent_flag(Failure failure, const Progress& progress);

}  // namespace tine::detail
