#include "tine/detail/origin_log.hpp"

#include <set>

namespace tine::detail {

TxId OriginLog::replay(const ClusterRecord& record, WorkerId slot, TxId after,
                       const std::function<void(Delta)>& visit) {
  const Layout& layout = record.layout;
  if (after >= layout.since) return after;
  const auto is_own = [&](Shard shard) {
    return owner_of(shard, shards_, layout.workers()) == slot;
  };
  std::set<WorkerId> formers;
  for (Shard shard = 0; shard < shards_; ++shard) {
    if (is_own(shard))
      formers.insert(static_cast<WorkerId>(owner_of(shard, shards_, layout.origin.size())));
  }

  const auto no_output = std::make_shared<const std::string>();
  while (after < layout.since) {
    std::map<TxId, std::string> changes;
    TxId through = layout.since;
    for (const WorkerId former : formers) {
      if (!logs_.contains(former)) logs_.emplace(former, open_(former));
      SlotLog& log = logs_.at(former);
      log.follow(record.history);
      std::size_t bytes = 0;
      // Each snapshot of the origin has a txid of its own.
      log.replay_while(std::max(after, layout.origin.at(former).txid), through,
                       [&](const Delta& delta) {
                         select_(*delta.changes, is_own, changes[delta.txid]);
                         bytes += delta.changes->size() + sizeof delta;
                         if (bytes >= window_bytes_) through = delta.txid;
                         return delta.txid < through;
                       });
    }
    while (after < through) {
      auto own = changes.extract(++after);
      visit({after, std::make_shared<const std::string>(own ? std::move(own.mapped()) : ""),
             no_output});
    }
  }
  return after;
}

}  // namespace tine::detail
