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

  /// Begins anew. Of lines at one time, those of an earlier input come first.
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
    /// What its decompression counts for in `unpacking_`.
    std::size_t memory = 0;

    auto order() const { return std::pair(pass.line().place, rank); }
  };
  using Held = std::unique_ptr<Open>;

  /// Returns whether every file that may have the next line has it ready.
  bool load();
  void limit_unpacking(Open& open, bool is_first_load);
  /// Puts it where its state says.
  void file(Held open);

  const SourceOptions& options_;
  std::function<void(const FilePass&)> ended_;
  TimeProbe probe_;

  std::deque<Input> unopened_;
  std::size_t opened_ = 0;
  Held loading_;
  /// A heap of those that have a line, the earliest on top.
  std::vector<Held> ready_;
  /// Their lines may be among the latest records.
  std::vector<Held> ended_passes_;
  /// The memory of all decompression under way.
  std::size_t unpacking_ = 0;
};

}  // namespace tine::detail
