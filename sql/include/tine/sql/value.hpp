#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tine/decimal.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/sql/type.hpp"

namespace tine::sql {

/// The largest text or array that an expression may make.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// Far below what the fuzzer allows, so that it reports only the values that escape the limit.
inline constexpr std::size_t kMaxValueBytes = std::size_t{1} << 20;
#else
inline constexpr std::size_t kMaxValueBytes = std::size_t{256} << 20;
#endif

__extension__ using Int128 = __int128;

/// Holds what values point to, and frees it all at once. A copy is empty.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena& /*other*/) {}
  Arena& operator=(const Arena&) = delete;

  /// Room for so many, not initialised.
  template <class T>
  [[gnu::always_inline]] T* make(std::size_t count) {
    const std::size_t bytes = (count * sizeof(T) + kAlignment - 1) & ~(kAlignment - 1);
    if (bytes > capacity_ - used_) [[unlikely]] {
      grow(bytes);
    }
    used_ += bytes;
    return reinterpret_cast<T*>(block_.get() + used_ - bytes);
  }
  std::size_t bytes() const { return full_bytes_ + used_; }
  void reset();

 private:
  static constexpr std::size_t kAlignment = alignof(Decimal);

  void grow(std::size_t bytes);

  std::unique_ptr<char[]> block_;
  std::size_t used_ = 0;
  std::size_t capacity_ = 0;
  std::vector<std::unique_ptr<char[]>> full_;
  std::size_t full_bytes_ = 0;
};

/// As in PostgreSQL, its three parts are kept apart, since months and days vary in length.
struct Interval {
  std::int64_t months = 0;
  std::int64_t days = 0;
  std::int64_t micros = 0;

  /// What it is compared by: a month is 30 days, and a day 24 hours.
  Int128 length() const;
};

/// A value of a type that its holder knows. It owns nothing.
struct Value {
  union {
    /// An integer or boolean, epoch days, or microseconds since the epoch or since midnight.
    std::int64_t whole = 0;
    double real;
    /// A text, a bytea, or a jsonb in its one spelling.
    const char* chars;
    const Decimal* decimal;
    const Interval* interval;
    /// An array's elements, or a record's fields.
    const Value* first;
  };
  std::uint32_t size = 0;
  bool is_null = true;

  std::string_view text() const { return {chars, size}; }
  std::span<const Value> items() const { return {first, size}; }
  bool is_true() const { return !is_null && whole != 0; }
};

inline Value whole_value(std::int64_t whole) { return {.whole = whole, .is_null = false}; }
inline Value flag_value(bool flag) { return whole_value(flag ? 1 : 0); }
inline Value real_value(double real) { return {.real = real, .is_null = false}; }

// These two point to what they are given.
inline Value text_value(std::string_view text) {
  return {.chars = text.data(), .size = static_cast<std::uint32_t>(text.size()), .is_null = false};
}
inline Value items_value(const Value* first, std::size_t count) {
  return {.first = first, .size = static_cast<std::uint32_t>(count), .is_null = false};
}

// These copy it into the arena.
inline Value kept(std::string_view text, Arena& arena) {
  char* const copy = arena.make<char>(text.size() + 1);
  write_bytes(copy, text);
  return text_value({copy, text.size()});
}
inline Value kept(const Decimal& number, Arena& arena) {
  return {.decimal = new (arena.make<Decimal>(1)) Decimal(number), .is_null = false};
}
/// Throws Error if its months or days are beyond 32 bits.
Value kept(const Interval& interval, Arena& arena);
Value kept(std::span<const Value> items, Arena& arena);
/// With all that it points to.
Value kept(const Type& type, Value value, Arena& arena);

/// Throws Error if a value of so many bytes is too large.
void check_size(Int128 bytes);

/// The texts that a value is made of. They are refused as soon as they are too large together.
class TextParts {
 public:
  void add(std::string part) {
    check_size(bytes_ += part.size());
    all_.push_back(std::move(part));
  }
  const std::vector<std::string>& all() const { return all_; }
  std::string joined(std::string_view separator) const;

 private:
  std::vector<std::string> all_;
  std::size_t bytes_ = 0;
};

/// The type of the element or field at that index.
inline const Type& part_of(const Type& whole, std::size_t at) {
  return whole.parts[whole.kind == Kind::array ? 0 : at];
}

/// Below, at or above 0. NULL is above all else, NaN above every number, and text goes by bytes.
int compare(const Type& type, Value left, Value right);

}  // namespace tine::sql
