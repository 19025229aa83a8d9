#pragma once

#include <cstdint>
#include <string>
#include <vector>

// A job's own measurements, which the console shows. Each is a handle that is cheap to copy and
// safe on any thread, and all handles of one name in a process are the same metric. They are not
// state: they start again with the process, and a batch that replays counts again.
//
// A name is 1 to 100 letters, digits, '-', '_' or '.'. A constructor throws tine::Error for any
// other, for one that a different metric has, and past 1,000 names.
namespace tine {
namespace detail {
class Metric;
}

class Counter {
 public:
  explicit Counter(const std::string& name);

  void add(std::uint64_t amount = 1) const;
  std::uint64_t value() const;

 private:
  detail::Metric* metric_;
};

class Gauge {
 public:
  explicit Gauge(const std::string& name);

  void set(double value) const;
  void add(double amount) const;
  double value() const;

 private:
  detail::Metric* metric_;
};

class Histogram {
 public:
  /// `bounds` are the buckets' inclusive upper ends: 1 to 64 finite numbers, rising. One more
  /// bucket takes the rest.
  Histogram(const std::string& name, const std::vector<double>& bounds);

  /// Ignores NaN.
  void observe(double value) const;
  std::uint64_t count() const;

 private:
  detail::Metric* metric_;
};

}  // namespace tine
