#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

// The primitives of every stored and shuffled format.
namespace tine::detail {

static_assert(std::endian::native == std::endian::little, "tine: stored formats are little-endian");

[[noreturn]] void throw_damaged(const char* what);

/// Of a key or a value, in the shuffle and in the state.
inline constexpr std::size_t kMaxKeyOrValueBytes = std::size_t{1} << 30;

inline void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

/// Makes numbers near zero small, whatever their sign.
inline std::uint64_t zigzag(std::int64_t value) {
  return (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63);
}

inline void put_signed(std::string& out, std::int64_t value) { put_varint(out, zigzag(value)); }

inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

template <class T>
  requires std::is_trivially_copyable_v<T>
void put_raw(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Big-endian, so that byte order is value order.
inline void put_ordered(std::string& out, std::uint64_t value) {
  put_raw(out, __builtin_bswap64(value));
}

inline constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

inline void put_ordered_signed(std::string& out, std::int64_t value) {
  put_ordered(out, static_cast<std::uint64_t>(value) ^ kSignBit);
}

inline constexpr std::uint8_t kLatestFormat = 0xff;

/// Reads what the put functions wrote. Running past the end throws tine::Error.
class ByteReader {
 public:
  /// `format` is the version of the file or value that holds the bytes.
  explicit ByteReader(std::string_view bytes, std::uint8_t format = kLatestFormat)
      : at_(bytes.data()), end_(at_ + bytes.size()), format_(format) {}

  std::uint8_t format() const { return format_; }
  bool done() const { return at_ == end_; }
  std::string_view rest() const { return {at_, static_cast<std::size_t>(end_ - at_)}; }

  std::uint8_t byte() {
    if (done()) throw_damaged("it ends early");
    return static_cast<std::uint8_t>(*at_++);
  }

  [[gnu::always_inline]] std::uint64_t varint() {
    std::uint64_t value = byte();
    if (value < 0x80) return value;
    value &= 0x7f;
    for (int shift = 7; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      value |= (next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    throw_damaged("a number is too long");
  }

  std::int64_t signed_varint() {
    const std::uint64_t folded = varint();
    return static_cast<std::int64_t>((folded >> 1) ^ (0 - (folded & 1)));
  }

  std::string_view take(std::uint64_t size) {
    if (size > rest().size()) throw_damaged("it ends early");
    at_ += size;
    return {at_ - size, size};
  }

  [[gnu::always_inline]] std::string_view sized() { return take(varint()); }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T raw() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::uint64_t ordered() { return __builtin_bswap64(raw<std::uint64_t>()); }
  std::int64_t ordered_signed() { return static_cast<std::int64_t>(ordered() ^ kSignBit); }

 private:
  const char* at_;
  const char* end_;
  std::uint8_t format_;
};

}  // namespace tine::detail
