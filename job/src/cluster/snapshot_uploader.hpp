#pragma once

#include <condition_variable>
#include <thread>

#include "tine/detail/snapshots.hpp"

namespace tine::detail {

/// Writes a slot's snapshots on a thread of its own, so that no commit waits for one. Of those that
/// are offered while it is busy, or while the storage is away, it writes only the last.
class SnapshotUploader {
 public:
  struct Callbacks {
    std::function<Location(TxId)> place_of;
    // These two are called on its thread.
    std::function<void(TxId)> on_written;
    /// The disk is damaged, or a snapshot that the job waits for is refused for good.
    std::function<void(std::exception_ptr)> on_failure;
  };

  /// `previous` is the snapshot whose files the first may share, if any.
  SnapshotUploader(Callbacks callbacks, Location previous);

  /// If it `must_stand_alone`, all that it shares with the one before is read and checked first.
  void offer(std::unique_ptr<Capture> capture, bool must_stand_alone);

 private:
  void run(const std::stop_token& stop);
  /// False if the disk is damaged.
  bool write(const Capture& capture, bool must_stand_alone, const Cancelled& cancelled);

  const Callbacks callbacks_;
  Location previous_;
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::unique_ptr<Capture> next_;
  bool checks_next_ = false;
  std::jthread thread_;
};

}  // namespace tine::detail
