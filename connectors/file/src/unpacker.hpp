#pragma once

#include <memory>
#include <string>

#include "open_file.hpp"

namespace tine::detail {

/// Decompresses a file from its start. It keeps no descriptor, so thousands can be under way.
class Unpacker {
 public:
  /// Null unless the file is gzip, zstd or an Avro container, whatever its name.
  static std::unique_ptr<Unpacker> of(const OpenFile& file);
  virtual ~Unpacker() = default;

  /// Appends the next `count` bytes, or fewer if the file ends. Throws Error if it is damaged or
  /// past a limit.
  void read(const OpenFile& file, std::size_t count, std::string& text);

  /// How many bytes it has given.
  std::uint64_t position() const { return given_; }
  /// Once the file has ended: whether it did so where a compressed stream does.
  bool is_whole() const { return is_whole_; }
  virtual std::size_t memory() const = 0;

  struct Step {
    std::size_t taken = 0;
    std::size_t given = 0;
    bool ends_stream = false;
    /// Empty, or why it cannot go on.
    std::string refusal;
  };
  /// Instead of `read`, for bytes that are in memory. Another stream may follow one that has ended.
  virtual Step step(std::string_view packed, char* text, std::size_t room) = 0;

 private:
  std::uint64_t taken_ = 0;
  std::uint64_t given_ = 0;
  bool is_whole_ = false;
};

/// Of gzip's streams without their headers and checksums.
std::unique_ptr<Unpacker> unpack_deflate();
std::unique_ptr<Unpacker> unpack_zstd();

}  // namespace tine::detail
