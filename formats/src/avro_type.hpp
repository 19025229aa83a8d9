#pragma once

#include <array>

#include "shape_fill.hpp"
#include "tine/detail/avro_schema.hpp"

namespace tine::detail {

struct AvroType {
  /// The first eight are primitive.
  enum class Kind {
    null,
    boolean,
    int32,
    int64,
    float32,
    float64,
    bytes,
    string,
    record,
    enumeration,
    array,
    map,
    fixed,
    choice
  };
  static constexpr std::array<std::string_view, 14> kNames{
      "null",   "boolean", "int",  "long",  "float", "double", "bytes",
      "string", "record",  "enum", "array", "map",   "fixed",  "union"};
  /// Those that are not a Counting. The last is Debezium's record of a scale and a value.
  enum class Logical { none, decimal, big_decimal, uuid, duration, variable_decimal };

  struct Part {
    const AvroType* type;
    std::string name;
  };

  Kind kind = Kind::null;
  /// With its namespace.
  std::string name;
  /// A record's fields, a union's branches, or the items of an array or map.
  std::vector<Part> parts;
  std::vector<std::string> symbols;
  /// Of a fixed.
  std::uint64_t size = 0;
  Logical logical = Logical::none;
  Counting counting;
  std::int64_t scale = 0;
  bool takes_no_bytes = false;
};

/// Reads Avro's binary encoding. Each call throws Error if it is damaged.
class AvroInput {
 public:
  explicit AvroInput(std::string_view bytes)
      : start_(bytes.data()), at_(start_), end_(at_ + bytes.size()) {}

  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  std::int64_t whole() {
    std::uint64_t folded = 0;
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(*at_++);
      folded |= (byte & 0x7f) << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((folded >> 1) ^ (0 - (folded & 1)));
    }
    damaged("a number does not end");
  }

  std::string_view take(std::uint64_t size) {
    if (size > left()) too_long(size);
    at_ += size;
    return {at_ - size, size};
  }
  std::string_view sized() { return take(static_cast<std::uint64_t>(whole())); }

  template <class T>
  T raw() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  /// Of a union's branch or an enum's symbol.
  std::size_t index(std::size_t count) {
    const auto found = static_cast<std::uint64_t>(whole());
    if (found >= count) damaged("a union or enum has an index that its schema lacks");
    return found;
  }

  /// How many items the next block of an array or map has. It is 0 after the last.
  std::uint64_t block(const AvroType& container);
  void skip(const AvroType& type);

  /// Counts a level of nesting while it lives, and the parts of that type as work.
  class Level {
   public:
    Level(AvroInput& in, const AvroType& type) : in_(in) {
      in.parts_ += type.parts.size();
      if (in.parts_ >
          kFreeParts + kPartsForEachByte * static_cast<std::size_t>(in.at_ - in.start_)) {
        damaged("it has millions of fields that hold no data");
      }
      if (++in.depth_ > kMaxDepth) damaged("it is nested more than 128 levels deep");
    }
    Level(const Level&) = delete;
    ~Level() { --in_.depth_; }

   private:
    AvroInput& in_;
  };

  [[noreturn]] static void damaged(std::string_view how);

 private:
  static constexpr int kMaxDepth = 128;
  static constexpr std::size_t kFreeParts = std::size_t{1} << 20;
  static constexpr std::size_t kPartsForEachByte = 16;

  [[noreturn]] void too_long(std::uint64_t size) const;

  const char* start_;
  const char* at_;
  const char* end_;
  int depth_ = 0;
  std::size_t parts_ = 0;
  /// Nothing else bounds the items that take no bytes.
  std::uint64_t empty_items_left_ = 65'536;
};

}  // namespace tine::detail
