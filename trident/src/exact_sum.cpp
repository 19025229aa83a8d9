#include "tine/exact_sum.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "tine/error.hpp"

// Shewchuk's expansions: the rounding error of a sum of two doubles is itself a double.
namespace tine {
namespace {

/// The rounded sum, and what the rounding left out.
std::pair<double, double> split_sum(double left, double right) {
  if (std::abs(left) < std::abs(right)) std::swap(left, right);
  const double sum = left + right;
  return {sum, right - (sum - left)};
}

}  // namespace

void ExactSum::count_infinite(double number, int times) {
  if (!(number < 0)) above += times;
  if (!(number > 0)) below += times;
}

void ExactSum::add(double number) {
  if (!std::isfinite(number)) return count_infinite(number, 1);
  if (!partials.empty() && std::isinf(number + partials.back()))
    throw Error("a sum overflows a double");
  std::size_t kept = 0;
  for (const double partial : partials) {
    const auto [sum, error] = split_sum(number, partial);
    if (error != 0) partials[kept++] = error;
    number = sum;
  }
  partials.resize(kept);
  if (number != 0) partials.push_back(number);
}

void ExactSum::add(const ExactSum& other) {
  for (const double partial : other.partials) add(partial);
  above += other.above;
  below += other.below;
}

void ExactSum::remove(double number) {
  if (!std::isfinite(number)) return count_infinite(number, -1);
  add(-number);
}

double ExactSum::value() const {
  using Limits = std::numeric_limits<double>;
  if (above > 0) return below > 0 ? Limits::quiet_NaN() : Limits::infinity();
  if (below > 0) return -Limits::infinity();
  double total = 0;
  for (std::size_t at = partials.size(); at-- > 0;) {
    const auto [sum, error] = split_sum(total, partials[at]);
    total = sum;
    if (error == 0) continue;
    // If that was a tie, the smaller partials say which side of it the true sum is on.
    const double beyond = total + 2 * error;
    if (at > 0 && (error < 0) == (partials[at - 1] < 0) && beyond - total == 2 * error)
      return beyond;
    break;
  }
  return total;
}

}  // namespace tine
