#include "tine/detail/percentiles.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// The bits of a double that do not choose its bucket.
constexpr int kBitsWithinBucket = 46;

void add_to_bucket(Buckets& buckets, std::int32_t bucket, std::int64_t times) {
  const auto found = buckets.try_emplace(bucket, 0).first;
  if ((found->second += times) == 0) buckets.erase(found);
}

double start_of_bucket(std::int32_t bucket) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(bucket) << kBitsWithinBucket);
}

}  // namespace

void add_to_buckets(Buckets& buckets, double number, std::int64_t times) {
  const double size =
      std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : std::abs(number);
  const auto bucket =
      static_cast<std::int32_t>(std::bit_cast<std::uint64_t>(size) >> kBitsWithinBucket);
  add_to_bucket(buckets, number < 0 ? -bucket : bucket, times);
}

void merge_buckets(Buckets& buckets, const Buckets& other) {
  for (const auto& [bucket, count] : other) add_to_bucket(buckets, bucket, count);
}

double percentile_in(const Buckets& buckets, double fraction, bool whole) {
  std::int64_t total = 0;
  for (const auto& [bucket, count] : buckets) total += count;
  // The product of 0.07 and 100 is a hair above 7.
  const double wanted = fraction * static_cast<double>(total) * (1 - 1e-15);
  auto found = buckets.begin();
  for (std::int64_t seen = found->second;
       static_cast<double>(seen) < wanted && std::next(found) != buckets.end();) {
    seen += (++found)->second;
  }
  const std::int32_t bucket = std::abs(found->first);
  double middle = start_of_bucket(bucket);
  if (bucket != 0 && std::isfinite(middle)) middle += std::ldexp(1.0, std::ilogb(middle) - 7);
  return std::copysign(whole ? std::floor(middle) : middle, found->first);
}

std::string percentiles_name(const std::vector<double>& fractions) {
  const auto is_fraction = [](double one) { return one >= 0 && one <= 1; };
  if (fractions.empty() || !std::ranges::all_of(fractions, is_fraction)) {
    throw Error("a percentile is a fraction from 0 to 1, such as 0.95");
  }
  return fmt::format("percentiles {}", fmt::join(fractions, " "));
}

}  // namespace tine::detail
