#include "tine/sql/value.hpp"

#include <fmt/format.h>

#include <cmath>

#include "calendar.hpp"
#include "jsonb.hpp"
#include "tine/error.hpp"

namespace tine::sql {
namespace {

template <class T>
int order_of(const T& left, const T& right) {
  return (right < left) - (left < right);
}

}  // namespace

void Arena::grow(std::size_t bytes) {
  constexpr std::size_t kFirstBlock = 128;
  check_size(bytes);
  if (block_) full_.push_back(std::move(block_));
  full_bytes_ += std::exchange(used_, 0);
  capacity_ = std::max(bytes, std::clamp(2 * capacity_, kFirstBlock, kKeptScratchBytes / 4));
  block_ = std::make_unique_for_overwrite<char[]>(capacity_);
}

void Arena::reset() {
  if (capacity_ > kKeptScratchBytes) {
    block_.reset();
    capacity_ = 0;
  }
  full_.clear();
  used_ = full_bytes_ = 0;
}

void check_size(Int128 bytes) {
  if (bytes > kMaxValueBytes)
    throw Error(fmt::format("a value is over the limit of {} MiB", kMaxValueBytes >> 20));
}

std::string TextParts::joined(std::string_view separator) const {
  check_size(bytes_ + Int128{separator.size()} * (std::ssize(all_) - 1));
  return fmt::to_string(fmt::join(all_, separator));
}

Int128 Interval::length() const { return (Int128{months} * 30 + days) * kMicrosInDay + micros; }

Value kept(const Interval& interval, Arena& arena) {
  if (!std::in_range<std::int32_t>(interval.months) || !std::in_range<std::int32_t>(interval.days))
    throw Error("interval out of range");
  return {.interval = new (arena.make<Interval>(1)) Interval(interval), .is_null = false};
}

Value kept(std::span<const Value> items, Arena& arena) {
  Value* const copy = arena.make<Value>(items.size());
  std::ranges::copy(items, copy);
  return items_value(copy, items.size());
}

Value kept(const Type& type, Value value, Arena& arena) {
  if (value.is_null) return value;
  switch (type.kind) {
    case Kind::numeric:
      return kept(*value.decimal, arena);
    case Kind::interval:
      return kept(*value.interval, arena);
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
    case Kind::jsonb:
      return kept(value.text(), arena);
    case Kind::array:
    case Kind::record: {
      Value* const items = arena.make<Value>(value.size);
      for (std::size_t at = 0; at < value.size; ++at)
        items[at] = kept(part_of(type, at), value.first[at], arena);
      return items_value(items, value.size);
    }
    default:
      return value;
  }
}

int compare(const Type& type, Value left, Value right) {
  if (left.is_null || right.is_null) return order_of(left.is_null, right.is_null);
  switch (type.kind) {
    case Kind::numeric:
      return order_of(*left.decimal, *right.decimal);
    case Kind::real:
    case Kind::double_precision:
      if (std::isunordered(left.real, right.real))
        return order_of(std::isnan(left.real), std::isnan(right.real));
      return order_of(left.real, right.real);
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
      return left.text().compare(right.text());
    case Kind::jsonb:
      return jsonb::identity_of(left.text()).compare(jsonb::identity_of(right.text()));
    case Kind::interval:
      return order_of(left.interval->length(), right.interval->length());
    case Kind::array:
    case Kind::record:
      for (std::size_t at = 0; at < std::min(left.size, right.size); ++at) {
        if (const int order = compare(part_of(type, at), left.first[at], right.first[at]))
          return order;
      }
      return order_of(left.size, right.size);
    default:
      return order_of(left.whole, right.whole);
  }
}

}  // namespace tine::sql
