#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "tine/detail/short_key.hpp"

namespace tine::detail {

/// Scratch space is kept from one use to the next, unless a huge record has made it larger than
/// this.
inline constexpr std::size_t kKeptScratchBytes = std::size_t{4} << 20;

inline void clear_scratch(std::string& scratch) {
  if (scratch.capacity() > kKeptScratchBytes) std::string().swap(scratch);
  scratch.clear();
}

/// Bytes for the hottest loops, which write through a pointer: std::string would make a call and
/// check its capacity for each piece.
class Buffer {
 public:
  /// Where up to `more` bytes may be written. Then call `end_at` with where they ended.
  char* room(std::size_t more) {
    if (capacity_ - size_ < more) [[unlikely]] {
      capacity_ = std::max(size_ + more, capacity_ + capacity_ / 2);
      auto grown = std::make_unique_for_overwrite<char[]>(capacity_ + kSlack);
      std::copy_n(bytes_.get(), size_, grown.get());
      bytes_ = std::move(grown);
    }
    return bytes_.get() + size_;
  }
  /// Call it when many buffers are written in turn, since the processor cannot follow them all.
  void prefetch_room() const {
    __builtin_prefetch(bytes_.get() + std::min(size_ + 128, capacity_), 1);
  }
  void end_at(const char* end) { size_ = static_cast<std::size_t>(end - bytes_.get()); }

  std::string_view view() const { return {bytes_.get(), size_}; }
  std::size_t size() const { return size_; }
  void clear() { size_ = 0; }
  /// The same, and it frees its memory if that is over `kept` bytes.
  void release(std::size_t kept = kKeptScratchBytes) {
    if (capacity_ > kept) *this = {};
    clear();
  }

 private:
  /// For `write_key`.
  static constexpr std::size_t kSlack = kOverreads ? kShortBytes : 0;

  std::unique_ptr<char[]> bytes_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Like ==, with no call for a short key.
[[gnu::always_inline]] inline bool same_bytes(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  const auto same_ends = [&](auto word) {
    constexpr std::size_t kWord = sizeof word;
    return std::memcmp(left.data(), right.data(), kWord) == 0 &&
           std::memcmp(left.data() + size - kWord, right.data() + size - kWord, kWord) == 0;
  };
  if (size > 16) return left == right;
  if (size < 4) return size < 2 ? size == 0 || left[0] == right[0] : same_ends(std::uint16_t{});
  return size >= 8 ? same_ends(std::uint64_t{}) : same_ends(std::uint32_t{});
}

/// The same, where the length is hard to predict.
[[gnu::always_inline]] inline bool same_key(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  return left.size() > kShortBytes ? left == right : load_short(left) == load_short(right);
}

inline constexpr std::size_t kMaxVarintBytes = 10;

// Each returns the end of what it wrote.

inline char* write_varint(char* at, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
  *at++ = static_cast<char>(value);
  return at;
}

[[gnu::always_inline]] inline char* write_bytes(char* at, std::string_view bytes) {
  const std::size_t size = bytes.size();
  const char* const from = bytes.data();
  // Most keys and values are too short to be worth a call.
  if (size > 16) {
    std::memcpy(at, from, size);
  } else if (size >= 8) {
    std::memcpy(at, from, 8);
    std::memcpy(at + size - 8, from + size - 8, 8);
  } else if (size >= 4) {
    std::memcpy(at, from, 4);
    std::memcpy(at + size - 4, from + size - 4, 4);
  } else if (size > 0) {
    at[0] = from[0];
    at[size / 2] = from[size / 2];
    at[size - 1] = from[size - 1];
  }
  return at + size;
}

/// The same, where the length is hard to predict. It may write past the end, so `at` must be in the
/// room of a Buffer.
[[gnu::always_inline]] inline char* write_key(char* at, std::string_view key) {
  if (!loads_whole(key)) [[unlikely]] {
    return write_bytes(at, key);
  }
  std::memmove(at, key.data(), kShortBytes);
  return at + key.size();
}

}  // namespace tine::detail
