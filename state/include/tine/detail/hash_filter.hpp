#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace tine::detail {

/// A Bloom filter of hashes, each of which sets four bits of one word.
class HashFilter {
 public:
  explicit HashFilter(std::size_t most_bytes)
      : words_(std::bit_floor(most_bytes / sizeof(std::uint64_t) + 1)) {}

  void add(std::uint64_t hash) {
    if (may_have(hash)) return;
    words_[word_of(hash)] |= bits_of(hash);
    ++added_;
  }
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&words_[word_of(hash)]); }
  bool may_have(std::uint64_t hash) const {
    return (words_[word_of(hash)] & bits_of(hash)) == bits_of(hash);
  }
  /// It is wrong about so many hashes that it is not worth its memory.
  bool is_full() const { return added_ > 16 * words_.size(); }
  std::size_t bytes() const { return words_.size() * sizeof(std::uint64_t); }

 private:
  // The top bits choose a shard, so those of one thread are alike.
  std::size_t word_of(std::uint64_t hash) const { return (hash >> 24) & (words_.size() - 1); }
  static std::uint64_t bits_of(std::uint64_t hash) {
    std::uint64_t bits = 0;
    for (int shift = 0; shift < 24; shift += 6) bits |= std::uint64_t{1} << (hash >> shift & 63);
    return bits;
  }

  std::vector<std::uint64_t> words_;
  std::size_t added_ = 0;
};

}  // namespace tine::detail
