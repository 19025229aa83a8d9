#pragma once

#include <bit>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace tine {
namespace detail {

/// Bit i is set if byte i of `text` is not ASCII whitespace, for the first 64 bytes.
std::uint64_t word_bytes(std::string_view text);

/// The words of a text. It finds their edges 64 bytes at a time, since a branch per byte would be
/// mispredicted once per word.
class Words {
 public:
  using value_type = std::string_view;
  using difference_type = std::ptrdiff_t;

  Words() = default;
  explicit Words(std::string_view text) : text_(text) {
    find_edges(0);
    ++*this;
  }

  Words begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }

  std::string_view operator*() const { return word_; }
  bool operator==(std::default_sentinel_t /*end*/) const { return word_.empty(); }

  Words& operator++() {
    const std::size_t start = next_edge();
    word_ = {text_.data() + start, next_edge() - start};
    return *this;
  }
  void operator++(int) { ++*this; }

 private:
  void find_edges(std::uint64_t in_word) {
    inside_ = word_bytes({text_.data() + block_, text_.size() - block_});
    edges_ = inside_ ^ (inside_ << 1 | in_word);
  }

  std::size_t next_edge() {
    while (edges_ == 0) {
      if (block_ + 64 >= text_.size()) return text_.size();
      block_ += 64;
      find_edges(inside_ >> 63);
    }
    const std::size_t edge = block_ + static_cast<std::size_t>(std::countr_zero(edges_));
    edges_ &= edges_ - 1;
    return edge;
  }

  std::string_view text_;
  std::string_view word_;
  std::size_t block_ = 0;
  std::uint64_t inside_ = 0;
  std::uint64_t edges_ = 0;
};

}  // namespace detail

/// For `flat_map`: splits text on ASCII whitespace. The words are views into the text.
inline constexpr auto split_words = [](std::string_view text) { return detail::Words(text); };

}  // namespace tine
