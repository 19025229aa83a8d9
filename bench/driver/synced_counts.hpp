#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace tine::bench {

/// Counts words, and syncs the counts that have changed, on the caller's thread. It keeps only
/// hashes of the words, and its log is overwritten with no checkpoint, so nothing could recover
/// from it.
class SyncedCounts {
 public:
  explicit SyncedCounts(const std::filesystem::path& log);
  SyncedCounts(const SyncedCounts&) = delete;
  SyncedCounts& operator=(const SyncedCounts&) = delete;
  ~SyncedCounts();

  /// Takes one of Sentences.
  void add(std::string_view sentence);
  /// Writes and syncs the counts that have changed since the last time.
  void commit();

 private:
  struct Slot {
    std::uint64_t hash = 0;
    std::uint32_t count = 0;
    /// The latest commit that it has changed for.
    std::uint32_t commit = 0;
  };

  void count_waiting();

  int log_;
  std::size_t log_end_ = 0;
  std::uint32_t commit_ = 1;
  std::vector<Slot> slots_;
  /// Hashes whose slots are on their way from memory.
  std::vector<std::uint64_t> waiting_;
  std::vector<std::uint32_t> changed_;
  std::size_t changes_ = 0;
  std::vector<Slot> written_;
};

}  // namespace tine::bench
