#include <fmt/core.h>

#include "avro_type.hpp"
#include "tine/error.hpp"

namespace tine::detail {

void AvroInput::damaged(std::string_view how) {
  throw Error(fmt::format("the Avro data is damaged, or is not of its schema: {}", how));
}

void AvroInput::too_long(std::uint64_t size) const {
  damaged(fmt::format("a length is {}, but {} bytes are left", static_cast<std::int64_t>(size),
                      left()));
}

std::uint64_t AvroInput::block(const AvroType& container) {
  const std::int64_t written = whole();
  if (written < 0) whole();  // The block's size in bytes.
  const auto count = written < 0 ? 0 - static_cast<std::uint64_t>(written) : written;
  if (container.kind == AvroType::Kind::map || !container.parts.front().type->takes_no_bytes) {
    if (count > left()) too_long(count);
  } else if (__builtin_sub_overflow(empty_items_left_, count, &empty_items_left_)) {
    damaged("it has more than 65,536 items that hold no data");
  }
  return count;
}

void AvroInput::skip(const AvroType& type) {
  using enum AvroType::Kind;
  switch (type.kind) {
    case null:
      return;
    case int32:
    case int64:
    case enumeration:
      whole();
      return;
    case boolean:
    case float32:
    case float64:
    case fixed:
      take(type.size);
      return;
    case bytes:
    case string:
      sized();
      return;
    case choice:
      return skip(*type.parts[index(type.parts.size())].type);
    case record: {
      if (type.takes_no_bytes) return;
      const Level level(*this, type);
      for (const AvroType::Part& field : type.parts) skip(*field.type);
      return;
    }
    case array:
    case map: {
      const Level level(*this, type);
      while (std::uint64_t count = block(type)) {
        for (; count > 0; --count) {
          if (type.kind == map) sized();
          skip(*type.parts.front().type);
        }
      }
    }
  }
}

std::size_t avro_value_size(const AvroType& type, std::string_view bytes) {
  AvroInput in(bytes);
  in.skip(type);
  return bytes.size() - in.left();
}

}  // namespace tine::detail
