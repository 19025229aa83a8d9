#pragma once

#include <algorithm>
#include <boost/describe/class.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tine::detail {

/// What a histogram has seen.
struct Distribution {
  /// Each bucket's inclusive upper end. One more bucket takes the rest.
  std::vector<double> bounds;
  std::vector<std::uint64_t> counts = std::vector<std::uint64_t>(bounds.size() + 1);
  double sum = 0;

  BOOST_DESCRIBE_CLASS(Distribution, (), (bounds, counts, sum), (), ())
};

inline std::size_t bucket_of(const std::vector<double>& bounds, double value) {
  return static_cast<std::size_t>(std::ranges::lower_bound(bounds, value) - bounds.begin());
}

struct UserMetrics {
  std::map<std::string, std::uint64_t> counters;
  std::map<std::string, double> gauges;
  std::map<std::string, Distribution> histograms;

  BOOST_DESCRIBE_CLASS(UserMetrics, (), (counters, gauges, histograms), (), ())
};

/// Every Counter, Gauge and Histogram of this process.
UserMetrics read_user_metrics();

}  // namespace tine::detail
