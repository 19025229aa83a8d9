#pragma once

#include <optional>

#include "spill.hpp"
#include "unpacker.hpp"

namespace tine::detail {

/// The text of an input file: its bytes, or what they decompress to. Reading on is quick, and
/// going back in a compressed file starts it over.
class FileText {
 public:
  /// The most that `try_append` decompresses on the way to its offset.
  static constexpr std::uint64_t kLongestSkip = std::uint64_t{64} << 20;

  explicit FileText(const OpenFile& file);

  bool is_packed() const { return is_packed_; }
  /// After a read that met the end: whether a compressed file breaks off there.
  bool breaks_off() const { return breaks_off_; }

  /// Appends `count` bytes, or fewer at the end. False if it must be called again to get there.
  bool try_append(const OpenFile& file, std::uint64_t offset, std::size_t count, std::string& text);
  /// The same, however long it takes.
  std::string read(const OpenFile& file, std::uint64_t offset, std::size_t count);
  std::uint64_t size(const OpenFile& file);

  /// What decompressing takes between two reads.
  std::size_t memory() const { return unpacker_ ? unpacker_->memory() : 0; }
  /// Frees that memory.
  void rest() { unpacker_.reset(); }
  /// The same, but first sees to it that `spill` has a stretch that starts by `from`.
  void spill(const OpenFile& file, std::uint64_t from, Spill& spill);

 private:
  void unpack(const OpenFile& file, std::size_t count, std::string& text);

  std::unique_ptr<Unpacker> unpacker_;
  bool is_packed_;
  bool breaks_off_ = false;
  std::unique_ptr<Spill::Stretch> spilt_;
  /// Once it is known.
  std::optional<std::uint64_t> end_;
};

}  // namespace tine::detail
