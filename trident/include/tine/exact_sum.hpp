#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>
#include <vector>

namespace tine {

/// The state of a sum of floating-point numbers. Nothing is rounded until it is read, so the result
/// does not depend on their order, on how batches were cut, or on what was added and taken away.
class ExactSum {
 public:
  /// Throws tine::Error if the finite numbers overflow a double.
  void add(double number);
  void add(const ExactSum& other);
  /// For a number that was added.
  void remove(double number);

  /// The nearest double.
  double value() const;

 private:
  void count_infinite(double number, int times);

  // These names are stored in catalogs.
  /// Their bits do not overlap, and the smallest is first.
  std::vector<double> partials;
  /// How many were +infinity, and how many -infinity. NaN counts as both.
  std::int64_t above = 0;
  std::int64_t below = 0;

  BOOST_DESCRIBE_CLASS(ExactSum, (), (), (), (partials, above, below))
};

}  // namespace tine
