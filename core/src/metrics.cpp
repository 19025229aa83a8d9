#include "tine/metrics.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "tine/detail/metric_values.hpp"
#include "tine/error.hpp"

namespace tine {
namespace detail {
namespace {

constexpr std::size_t kMaxMetrics = 1000;
constexpr std::size_t kMaxMetricName = 100;
constexpr std::size_t kMaxBounds = 64;

// A thread has a lane of each metric to itself, so that counting takes no locked instruction.
// Threads past the first 64 share one more lane, under a mutex.
constexpr int kSharedLane = 64;
constexpr int kNoLane = -1;
std::atomic<std::uint64_t> taken_lanes = 0;
thread_local int own_lane = kNoLane;

struct LaneLease {
  LaneLease() {
    std::uint64_t taken = taken_lanes;
    do {
      own_lane = std::countr_one(taken);
    } while (own_lane != kSharedLane &&
             !taken_lanes.compare_exchange_weak(taken, taken | std::uint64_t{1} << own_lane));
  }
  ~LaneLease() {
    const int lane = std::exchange(own_lane, kSharedLane);
    if (lane != kSharedLane) taken_lanes &= ~(std::uint64_t{1} << lane);
  }
};

[[gnu::noinline]] void take_lane() { thread_local const LaneLease lease; }

}  // namespace

class Metric {
 public:
  enum class Kind { counter, gauge, histogram };

  Metric(Kind given_kind, std::vector<double> given_bounds)
      : kind(given_kind),
        bounds(std::move(given_bounds)),
        lines_per_lane_((bounds.size() + 1) / kCellsPerLine + 1),
        lines_((kSharedLane + 1) * lines_per_lane_) {}

  /// A counter has only bucket 0.
  void count(std::size_t bucket, std::uint64_t amount, double value) {
    if (own_lane == kNoLane) take_lane();
    if (own_lane != kSharedLane) return count_in(own_lane, bucket, amount, value);
    const std::lock_guard lock(shared_lane_);
    count_in(kSharedLane, bucket, amount, value);
  }

  Distribution read() {
    Distribution all{bounds};
    for (int lane = 0; lane <= kSharedLane; ++lane) {
      all.sum += std::bit_cast<double>(cell(lane, kSum).load());
      for (std::size_t bucket = 0; bucket < all.counts.size(); ++bucket) {
        all.counts[bucket] += cell(lane, kFirstBucket + bucket);
      }
    }
    return all;
  }

  const Kind kind;
  const std::vector<double> bounds;
  std::atomic<double> level = 0;

 private:
  using Cell = std::atomic<std::uint64_t>;
  static constexpr std::size_t kCellsPerLine = 8;
  static constexpr std::size_t kSum = 0;
  static constexpr std::size_t kFirstBucket = 1;
  struct alignas(64) Line {
    std::array<Cell, kCellsPerLine> cells{};
  };

  Cell& cell(int lane, std::size_t index) {
    return lines_[static_cast<std::size_t>(lane) * lines_per_lane_ + index / kCellsPerLine]
        .cells[index % kCellsPerLine];
  }

  void count_in(int lane, std::size_t bucket, std::uint64_t amount, double value) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    Cell& counted = cell(lane, kFirstBucket + bucket);
    counted.store(counted.load(kRelaxed) + amount, kRelaxed);
    if (value == 0) return;
    Cell& sum = cell(lane, kSum);
    sum.store(std::bit_cast<std::uint64_t>(std::bit_cast<double>(sum.load(kRelaxed)) + value),
              kRelaxed);
  }

  const std::size_t lines_per_lane_;
  std::vector<Line> lines_;
  std::mutex shared_lane_;
};

namespace {

struct AllMetrics {
  std::mutex mutex;
  std::map<std::string, Metric> by_name;
};

AllMetrics& all_metrics() {
  // Never destroyed: a handle may be static.
  static auto* const all = new AllMetrics;
  return *all;
}

Metric* metric_named(const std::string& name, Metric::Kind kind,
                     const std::vector<double>& bounds = {}) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (name.empty() || name.size() > kMaxMetricName || !std::ranges::all_of(name, plain)) {
    throw Error(
        fmt::format("the metric name \"{:.200}\" must be 1 to {} letters, digits, '-', '_' or '.'",
                    name, kMaxMetricName));
  }
  AllMetrics& all = all_metrics();
  const std::lock_guard lock(all.mutex);
  if (all.by_name.size() >= kMaxMetrics && !all.by_name.contains(name)) {
    throw Error(fmt::format("the metric \"{}\" is past the limit of {}; keep data in a state", name,
                            kMaxMetrics));
  }
  Metric& metric = all.by_name.try_emplace(name, kind, bounds).first->second;
  if (metric.kind != kind || metric.bounds != bounds) {
    throw Error(fmt::format("the job has two different metrics named \"{}\"; rename one", name));
  }
  return &metric;
}

const std::vector<double>& checked_bounds(const std::string& name,
                                          const std::vector<double>& bounds) {
  if (bounds.empty() || bounds.size() > kMaxBounds ||
      !std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end()) {
    throw Error(fmt::format("the histogram \"{:.200}\" needs 1 to {} finite bounds, rising", name,
                            kMaxBounds));
  }
  return bounds;
}

}  // namespace

UserMetrics read_user_metrics() {
  UserMetrics values;
  AllMetrics& all = all_metrics();
  const std::lock_guard lock(all.mutex);
  for (auto& [name, metric] : all.by_name) {
    if (metric.kind == Metric::Kind::counter) values.counters[name] = metric.read().counts[0];
    if (metric.kind == Metric::Kind::gauge) values.gauges[name] = metric.level;
    if (metric.kind == Metric::Kind::histogram) values.histograms[name] = metric.read();
  }
  return values;
}

}  // namespace detail

using detail::Metric;

Counter::Counter(const std::string& name)
    : metric_(detail::metric_named(name, Metric::Kind::counter)) {}
void Counter::add(std::uint64_t amount) const { metric_->count(0, amount, 0); }
std::uint64_t Counter::value() const { return metric_->read().counts[0]; }

Gauge::Gauge(const std::string& name) : metric_(detail::metric_named(name, Metric::Kind::gauge)) {}
void Gauge::set(double value) const { metric_->level.store(value, std::memory_order_relaxed); }
void Gauge::add(double amount) const { metric_->level.fetch_add(amount); }
double Gauge::value() const { return metric_->level; }

Histogram::Histogram(const std::string& name, const std::vector<double>& bounds)
    : metric_(detail::metric_named(name, Metric::Kind::histogram,
                                   detail::checked_bounds(name, bounds))) {}

void Histogram::observe(double value) const {
  if (!std::isnan(value)) metric_->count(detail::bucket_of(metric_->bounds, value), 1, value);
}

std::uint64_t Histogram::count() const {
  const std::vector<std::uint64_t> counts = metric_->read().counts;
  return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
}

}  // namespace tine
