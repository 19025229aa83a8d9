#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "input_listing.hpp"
#include "open_file.hpp"

namespace tine::detail {

/// How far one file has been read.
struct FileProgress {
  std::uint64_t bytes = 0;
  /// The line breaks among those bytes.
  std::uint64_t lines = 0;
  std::uint64_t fingerprint = 0;
  /// The file's size and identity when it was last seen.
  std::uint64_t size = 0;
  std::uint64_t identity = 0;
  /// Its last line was read without a line break, so only a line break may follow.
  bool unterminated = false;
  /// It was deleted after it had been read to the end.
  bool gone = false;

  /// The file's stamp when it last fitted. It is not stored.
  std::uint64_t fitted_at = 0;
};

/// By file name, so that the input can move.
using InputProgress = std::map<std::string, FileProgress>;

std::string to_token(const InputProgress& progress);
InputProgress from_token(const std::string& token);

enum class Fit { holds, differs, last_line_grew };

/// Whether `file` still starts with what was read.
Fit fit(const OpenFile& file, const FileProgress& progress);

enum class OnLoss { stop, accept };

/// Brings `progress` up to date with files that were renamed, deleted or changed. A loss throws
/// InputLost, or is accepted by reading a changed file from its start.
void reconcile(InputProgress& progress, const InputListing& listing, OnLoss on_loss);

}  // namespace tine::detail
