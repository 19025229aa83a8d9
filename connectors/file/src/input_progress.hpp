#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>
#include <map>
#include <string>

#include "tine/source.hpp"

namespace tine::detail {

/// The name leaves out the path, so that input can move.
inline const Partition kFilePartition{"file", 0};

/// Stands for the start of a text, by which a copy of any length is recognised.
struct Opening {
  std::uint16_t bytes = 0;
  std::uint32_t hash = 0;

  static Opening of(std::string_view start);
  bool operator==(const Opening&) const = default;
  BOOST_DESCRIBE_CLASS(Opening, (), (bytes, hash), (), ())
};

/// How far the text of one file has been read.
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
  /// It is compressed, and then whether it has been read to the end.
  bool packed = false;
  bool exhausted = false;
  /// Through its first record, or the first KiB.
  Opening opening;
  /// The rest of the line belongs to a bad record that has been given.
  bool in_long_line = false;

  bool has_unread() const { return packed ? !exhausted : bytes < size; }

  BOOST_DESCRIBE_CLASS(FileProgress, (),
                       (bytes, lines, fingerprint, size, identity, unterminated, gone, packed,
                        exhausted, opening, in_long_line),
                       (), ())
};

/// By file name, so that the input can move.
using InputProgress = std::map<std::string, FileProgress>;

std::string to_token(const InputProgress& progress);
InputProgress from_token(const std::string& token);

}  // namespace tine::detail
