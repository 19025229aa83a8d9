#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>
#include <string>
#include <vector>

namespace tine::detail {

/// HyperLogLog with 4,096 registers: a standard error of 1.6% in at most 4 KiB.
struct Sketch {
  /// While few registers are set: each as its index times 256 plus its value, in order.
  std::vector<std::uint32_t> sparse;
  /// After that: a byte for each.
  std::string dense;

  void add(std::uint64_t hash);
  void merge(const Sketch& other);
  std::int64_t estimate() const;

  BOOST_DESCRIBE_CLASS(Sketch, (), (sparse, dense), (), ())
};

}  // namespace tine::detail
