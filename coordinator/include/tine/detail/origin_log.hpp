#pragma once

#include "tine/detail/slot_log.hpp"

namespace tine::detail {

/// A slot's deltas from before its layout began, made of its shards' parts of the former slots'.
/// They bring it from the layout's origin to `since`, and have no output.
class OriginLog {
 public:
  using OpenLog = std::function<SlotLog(WorkerId)>;
  /// Appends those of a delta's changes that are in the shards which `keeps` holds for.
  using Select = void (*)(std::string_view changes, const std::function<bool(Shard)>& keeps,
                          std::string& out);

  /// It holds about `window_bytes` of each former slot's deltas at a time.
  OriginLog(std::uint32_t shards, OpenLog open, Select select,
            std::size_t window_bytes = std::size_t{8} << 20)
      : shards_(shards), open_(std::move(open)), select_(select), window_bytes_(window_bytes) {}

  /// Visits the txids after `after` that are no later than the layout's `since`, and returns the
  /// last txid that the slot then has.
  TxId replay(const ClusterRecord& record, WorkerId slot, TxId after,
              const std::function<void(Delta)>& visit);

 private:
  std::uint32_t shards_;
  OpenLog open_;
  Select select_;
  std::size_t window_bytes_;
  std::map<WorkerId, SlotLog> logs_;
};

}  // namespace tine::detail
