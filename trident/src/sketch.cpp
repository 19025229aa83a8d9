#include "tine/detail/sketch.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tine/detail/bytes.hpp"

namespace tine::detail {
namespace {

constexpr int kIndexBits = 12;
constexpr std::size_t kRegisters = std::size_t{1} << kIndexBits;
constexpr std::size_t kMaxSparse = kRegisters / 8;
constexpr std::size_t kMaxValue = 64 - kIndexBits + 1;

void check_shape(const Sketch& sketch) {
  if (sketch.dense.empty() ? sketch.sparse.size() > kMaxSparse
                           : sketch.dense.size() != kRegisters || !sketch.sparse.empty()) {
    throw_damaged("a sketch has the wrong number of registers");
  }
}

std::size_t checked(std::size_t number, std::size_t most) {
  if (number > most) throw_damaged("a sketch has an impossible register");
  return number;
}

void raise(Sketch& sketch, std::uint32_t index, std::uint32_t value) {
  check_shape(sketch);
  if (!sketch.dense.empty()) {
    char& held = sketch.dense[checked(index, kRegisters - 1)];
    held = std::max(held, static_cast<char>(value));
    return;
  }
  const std::uint32_t entry = index << 8 | value;
  const auto place = std::ranges::lower_bound(sketch.sparse, index << 8);
  if (place != sketch.sparse.end() && *place >> 8 == index) {
    *place = std::max(*place, entry);
    return;
  }
  sketch.sparse.insert(place, entry);
  if (sketch.sparse.size() <= kMaxSparse) return;
  sketch.dense.assign(kRegisters, 0);
  for (const std::uint32_t held : sketch.sparse) {
    sketch.dense[checked(held >> 8, kRegisters - 1)] = static_cast<char>(held);
  }
  sketch.sparse = {};
}

/// Accounts for empty registers without a switch to linear counting, and so without its bias
/// (Otmar Ertl's improved raw estimator).
double sigma(double empty_share) {
  double sum = empty_share;
  double weight = 1;
  for (double before = -1; sum != before; weight *= 2) {
    before = sum;
    empty_share *= empty_share;
    sum += empty_share * weight;
  }
  return sum;
}

}  // namespace

void Sketch::add(std::uint64_t hash) {
  const int zeros = std::countl_zero(hash << kIndexBits | std::uint64_t{1} << (kIndexBits - 1));
  raise(*this, static_cast<std::uint32_t>(hash >> (64 - kIndexBits)),
        static_cast<std::uint32_t>(zeros) + 1);
}

void Sketch::merge(const Sketch& other) {
  for (const std::uint32_t entry : other.sparse) raise(*this, entry >> 8, entry & 0xff);
  for (std::uint32_t index = 0; index < other.dense.size(); ++index) {
    if (other.dense[index] != 0) raise(*this, index, static_cast<std::uint8_t>(other.dense[index]));
  }
}

std::int64_t Sketch::estimate() const {
  check_shape(*this);
  std::array<double, kMaxValue + 1> registers_at{};
  if (dense.empty()) registers_at[0] = static_cast<double>(kRegisters - sparse.size());
  for (const std::uint32_t entry : sparse) ++registers_at[checked(entry & 0xff, kMaxValue)];
  for (const char value : dense)
    ++registers_at[checked(static_cast<std::uint8_t>(value), kMaxValue)];
  if (registers_at[0] == kRegisters) return 0;

  double sum = 0;
  for (std::size_t value = kMaxValue; value >= 1; --value) sum = (sum + registers_at[value]) / 2;
  sum += kRegisters * sigma(registers_at[0] / kRegisters);
  return std::llround(static_cast<double>(kRegisters * kRegisters) / (2 * std::log(2.0) * sum));
}

}  // namespace tine::detail
