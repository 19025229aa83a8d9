#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "log_segment.hpp"

namespace tine::detail {

/// The ledger and the delta log of a job with one worker. Appended deltas wait in memory, and reach
/// the disk in the one synced write that decides them. `replay` is safe on any thread.
class EmbeddedLog final : public Ledger, public DeltaLog {
 public:
  /// A new file is begun once one holds `segment_bytes`.
  EmbeddedLog(const Database& database, std::size_t segment_bytes);
  /// Makes the log of a job whose tables are at the entry's txid.
  static void create(const Database& database, const LedgerEntry& entry);

  LedgerEntry raise_epoch() override;
  void decide(const LedgerEntry& entry) override;

  void append(Epoch epoch, const Delta& delta) override;
  void replay(TxId after, TxId through, const std::function<void(Delta)>& visit) override;
  void trim(TxId through) override;

  const LedgerEntry& decided() const { return decided_; }
  TxId trimmed() const;
  /// The size of the latest entry, as it was logged. Safe on any thread.
  std::size_t entry_bytes() const { return entry_bytes_; }

 private:
  void check_against_database() const;
  /// Begins a file with the ledger's whole entry, so that every earlier one can be trimmed.
  void begin_segment();
  void remove_segment(std::size_t index);

  const Database& database_;
  std::size_t segment_bytes_;
  LedgerEntry decided_;
  std::vector<Delta> appended_;
  /// Null until an epoch is raised.
  std::unique_ptr<rocksdb::WritableFile> file_;
  SegmentName segment_;
  std::size_t file_bytes_ = 0;
  std::size_t opening_bytes_ = 0;
  std::atomic<std::size_t> entry_bytes_ = 0;

  /// Guards the list, and keeps its files in place.
  std::mutex mutex_;
  std::deque<SegmentName> segments_;
};

}  // namespace tine::detail
