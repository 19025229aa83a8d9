#pragma once

#include <set>

#include "input_listing.hpp"
#include "input_progress.hpp"

namespace tine::detail {

/// What a survey does about a file that no longer holds what was read from it.
enum class OnLoss {
  /// Throws InputLost. A long compressed file is checked only once it is read on.
  stop,
  /// The same, but checks every file now.
  check,
  /// Reads a changed file from its start.
  accept,
};

/// Carries each file's progress from one listing of the input to the next, while files are renamed,
/// copied, compressed, truncated and deleted.
class InputSurvey {
 public:
  explicit InputSurvey(std::filesystem::path path) : path_(std::move(path)) {}

  /// Lists the input, and brings `progress` up to date with it.
  void run(InputProgress& progress, OnLoss on_loss);

  /// Has the next run check this file even if it looks unchanged.
  void doubt(const InputFile& file) { fitted_.erase(file.stamp); }

  const std::filesystem::path& path() const { return path_; }
  const InputListing& listing() const { return listing_; }
  /// Unread files that hold only what another has, as while a log is rotated. With each is the
  /// other's name.
  const std::map<std::string, std::string>& copies() const { return copies_; }

 private:
  /// Lists it until no file moves meanwhile.
  void list(const InputProgress& progress);
  void find_copies(const InputProgress& progress);

  std::filesystem::path path_;
  InputListing listing_;
  std::map<std::string, std::string> copies_;
  /// The stamps of the files that held what was read from them.
  std::set<std::uint64_t> fitted_;
};

}  // namespace tine::detail
