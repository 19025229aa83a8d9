#pragma once

#include "tine/detail/cluster_record.hpp"
#include "tine/detail/shard.hpp"

namespace tine::detail {

/// A slot's deltas, in frames. A frame is a format version (1 byte), the XXH3 of the rest (8), then
/// as varints its epoch, txid, part, and the sizes of the delta's changes and outbox, and then that
/// part of the two together.
///
/// The frames of failed attempts and of former owners stay in the log. `replay` tells them by their
/// epoch. It may run on one thread while another appends or trims.
class SlotLog final : public DeltaLog {
 public:
  /// `frame_bytes` is the most of a delta that one frame takes.
  SlotLog(WorkerId slot, std::unique_ptr<FrameLog> frames,
          std::size_t frame_bytes = kMaxFrameBytes - 64)
      : slot_(slot), frames_(std::move(frames)), frame_bytes_(frame_bytes) {}

  /// Before `replay`, on its thread: the ledger's, as of its last txid or later.
  void follow(History history) { history_ = std::move(history); }

  void append(Epoch epoch, const Delta& delta) override;
  void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) override;
  /// Stops early once `visit` returns false.
  void replay_while(TxId after, TxId through, const std::function<bool(Delta)>& visit);
  void trim(TxId through) override { frames_->trim(through); }

 private:
  WorkerId slot_;
  std::unique_ptr<FrameLog> frames_;
  std::size_t frame_bytes_;
  History history_;
};

}  // namespace tine::detail
