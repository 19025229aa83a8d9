#pragma once

#include <memory>

#include "open_file.hpp"

namespace tine::detail {

/// One nameless file for all the text that a merge has decompressed ahead of its turn.
class Spill {
 public:
  /// A stretch of a text, whose disk is freed with this object.
  class Stretch {
   public:
    Stretch(std::shared_ptr<const OpenFile> file, std::uint64_t place, std::uint64_t from)
        : file_(std::move(file)), place_(place), from_(from), to_(from) {}
    Stretch(const Stretch&) = delete;
    ~Stretch();

    void append(std::string_view text);
    /// Offsets are those of the text.
    std::string read(std::uint64_t offset, std::size_t count) const;
    std::uint64_t from() const { return from_; }
    std::uint64_t to() const { return to_; }

   private:
    std::shared_ptr<const OpenFile> file_;
    std::uint64_t place_;
    std::uint64_t from_;
    std::uint64_t to_;
  };

  explicit Spill(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// For up to `size` bytes of a text, from its offset `from`.
  std::unique_ptr<Stretch> reserve(std::uint64_t from, std::uint64_t size);

 private:
  std::filesystem::path directory_;
  std::weak_ptr<const OpenFile> file_;
  std::uint64_t end_ = 0;
};

}  // namespace tine::detail
