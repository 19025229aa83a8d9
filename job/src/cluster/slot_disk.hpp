#pragma once

#include "membership.hpp"
#include "tine/detail/origin_log.hpp"

// Bringing a directory up to date with a slot.
namespace tine::detail {

/// The txid that the directory has this job's slot at, if the log goes on from there.
std::optional<TxId> usable_txid(const WorkerDirectory& directory, const Catalog& catalog,
                                const ClusterRecord& record, WorkerId slot);

/// From the newest of the slot's restore points that is sound. Returns false if it passed over any.
/// The log says that it is `doing` so.
bool restore_slot(WorkerDirectory& directory, const SnapshotShelf& shelf, const Catalog& catalog,
                  const Layout& layout, WorkerId slot, std::string_view doing,
                  const Cancelled& cancelled);

/// A slot's log, after those of the slots that had its shards before the layout began.
class SlotReplay {
 public:
  SlotReplay(const Membership& membership, WorkerId slot, const Cancelled& cancelled);

  /// As in DeltaLog. `through` is not before the layout's `since`.
  void replay(const ClusterRecord& record, TxId after, TxId through,
              const std::function<void(Delta)>& visit);
  SlotLog& own() { return own_; }

 private:
  WorkerId slot_;
  OriginLog::OpenLog open_;
  std::uint32_t shards_;
  SlotLog own_;
  std::optional<OriginLog> origin_;
};

}  // namespace tine::detail
