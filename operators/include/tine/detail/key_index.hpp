#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tine/detail/buffer.hpp"
#include "tine/detail/huge_pages.hpp"

namespace tine::detail {

/// Numbers the distinct keys of a batch from 0, in order of first sight. A known key costs no
/// allocation, and a short one no access outside its slot.
class KeyIndex {
 public:
  /// Whoever fills it should use and clear it well before this many keys.
  static constexpr std::size_t kMaxKeys = (std::size_t{1} << 24) - 1;

  void number(std::span<const std::string_view> keys, std::uint32_t* numbers);

  std::size_t size() const { return keys_.size(); }
  std::string_view key(std::size_t number) const {
    const std::size_t start = number == 0 ? 0 : keys_[number - 1].end;
    return {bytes_.view().data() + start, keys_[number].end - start};
  }
  std::size_t key_bytes() const { return bytes_.size(); }

  /// Takes time in proportion to the keys, not to the table.
  void clear();

 private:
  /// Up to 12 bytes of key, or else the key's hash; its length; and its number plus 1.
  struct Slot {
    std::uint64_t low;
    std::uint64_t high;
  };
  struct Key {
    std::size_t end;
    std::size_t slot;
  };

  static Slot packed(std::string_view key);
  static std::size_t home(const Slot& slot, int shift);
  std::uint32_t find_or_add(std::string_view given, Slot wanted, std::size_t at);
  void grow(std::size_t more);

  Slots<Slot> slots_;
  std::vector<Key> keys_;
  Buffer bytes_;
};

}  // namespace tine::detail
