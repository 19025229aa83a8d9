#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "file_pass.hpp"
#include "places.hpp"

namespace tine::detail {

/// Reads files as one run of records: by event time if it has a probe, and else one after another.
class FileMerge {
 public:
  struct Input {
    InputFile file;
    FileProgress* progress;
  };

  /// `ended` hears of each pass that has finished, or whose file has changed.
  FileMerge(const SourceOptions& options, std::function<void(const FilePass&)> ended);

  /// Goes on with other inputs, and keeps what it has loaded of those that have not changed. Of
  /// lines at one time, those of an earlier input come first. Call `settle` first.
  void start(std::vector<Input> inputs);
  bool is_done() const { return unopened_.empty() && !loading_ && ready_.empty(); }

  /// Appends up to `limit` records, which last until the next call. It may append none though it is
  /// not done, since each call loads only so much.
  void read(std::size_t limit, std::int64_t offset, std::vector<RawRecord>& records,
            Places& places);

  /// Brings each file's progress up to the records that were read.
  void settle();

 private:
  struct Open {
    Open(const Input& input, const SourceOptions& options, std::size_t order);

    FilePass pass;
    std::size_t rank;
    std::shared_ptr<const std::string> path;
    /// That of its next line, even while it is not loaded.
    Time place;
    /// Whether its lines were given their places.
    bool is_placed = false;
    /// What it counts for in `loaded_` and in `unpacking_`.
    std::size_t loaded = 0;
    std::size_t unpacking = 0;

    auto order() const { return std::pair(place, rank); }
  };
  using Held = std::unique_ptr<Open>;

  /// Returns whether every file that may have the next line has it ready.
  bool load();
  /// Unloads files that wait for their turn, until the rest fit the memory.
  void limit_loaded();
  void limit_unpacking(Open& open, bool is_first_load);
  /// Puts it where its state says.
  void put_away(Held open);

  const SourceOptions& options_;
  std::function<void(const FilePass&)> ended_;
  TimeProbe probe_;

  /// Each with its rank.
  std::deque<std::pair<Input, std::size_t>> unopened_;
  Held loading_;
  /// A heap of those whose next line has a place, the earliest on top.
  std::vector<Held> ready_;
  /// Their lines may be among the latest records.
  std::vector<Held> ended_passes_;
  /// The memory of all lines, and of all decompression under way.
  std::size_t loaded_ = 0;
  std::size_t unpacking_ = 0;
  std::size_t next_to_unload_ = 0;
  Spill spill_{options_.scratch};
};

}  // namespace tine::detail
