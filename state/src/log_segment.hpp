#pragma once

#include <rocksdb/env.h>

#include <compare>
#include <functional>
#include <optional>
#include <span>

#include "database.hpp"
#include "tine/detail/ledger.hpp"

// A file of the embedded log is a run of frames, one for each decision:
//   header   format version (1), size of the body (8), XXH3 of the body (8), XXH3 of those (8)
//   body     the LedgerEntry, and its Abridgement against the frame before; the count of deltas,
//            which end with the entry's txid; the sizes of each one's changes and outbox; and then
//            their bytes
namespace tine::detail {

struct SegmentName {
  /// No delta in it is earlier, and no delta in an earlier segment is this late.
  TxId first = 0;
  Epoch epoch = 0;

  auto operator<=>(const SegmentName&) const = default;
};

std::string log_directory(const Database& database);
std::string segment_path(const Database& database, SegmentName name);
std::optional<SegmentName> parse_segment_name(const std::string& file);

struct FrameSize {
  std::size_t all = 0;
  std::size_t of_entry = 0;
};

/// Appends a frame and syncs it. `before` is that of the file's last frame, or empty if it has
/// none.
FrameSize write_frame(const Database& database, rocksdb::WritableFile& file, LedgerEntry entry,
                      const Progress& before, std::span<const Delta> deltas);

/// Visits the deltas with txids above `after`, and returns the last frame's entry. A last frame
/// that is cut short or ends in zeros was never synced, so it is left out. Other damage throws.
std::optional<LedgerEntry> read_segment(const Database& database, SegmentName name, TxId after,
                                        const std::function<void(Delta)>& visit);

}  // namespace tine::detail
