#include "tine/detail/once_flags.hpp"

#include <algorithm>

namespace tine::detail {

std::set<std::string> spend_flags(const BoundJob& job, LedgerEntry& entry) {
  auto& spent = entry.progress.spent_flags;
  std::set<std::string> accepted;
  for (const std::string& value : job.options.accept_loss) {
    if (spent.emplace(kAcceptLossFlag + value, entry.txid).second) accepted.insert(name_in(value));
  }
  for (const std::string& value : job.options.drop_states) {
    spent.emplace(kDropStateFlag + value, job.catalog.version);
  }
  return accepted;
}

bool accepts_loss(const std::string& sink, const Progress& progress, TxId txid) {
  return std::ranges::any_of(progress.spent_flags, [&](const auto& flag) {
    return flag.second == txid && name_in(flag.first) == kAcceptLossFlag + sink;
  });
}

bool accepts_sink_loss(const BoundJob& job, const Progress& progress, TxId txid) {
  return std::ranges::any_of(job.catalog.sinks, [&](const std::string& sink) {
    return accepts_loss(sink, progress, txid);
  });
}

Failure with_unspent_flag(Failure failure, const Progress& progress) {
  if (!progress.spent_flags.contains(failure.flag)) return failure;
  failure.cause += "\n" + failure.flag + " acts once, and has had its turn.";
  failure.flag = unspent(progress, failure.flag);
  return failure;
}

}  // namespace tine::detail
