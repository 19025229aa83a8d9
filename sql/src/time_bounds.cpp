#include "time_bounds.hpp"

#include "calendar.hpp"

namespace tine::sql {
namespace {

/// Some times, each added or taken away, and a span between two bounds in microseconds.
struct TimeSum {
  /// False if the expression is not of that form.
  bool add(const Expr& expr, int sign) {
    if (expr.is_column()) {
      times[expr.column] += sign;
      return true;
    }
    if (expr.is_constant()) {
      if (expr.type.kind != Kind::interval || expr.value.is_null) return false;
      // The lengths of months and, in a zone, of days vary.
      const Interval& span = *expr.value.interval;
      const Int128 doubt = Int128{std::abs(span.months)} * 3 * kMicrosInDay +
                           (span.months != 0 || span.days != 0 ? 2 * kMicrosInHour : 0);
      least += sign * span.length() - doubt;
      most += sign * span.length() + doubt;
      return true;
    }
    return (expr.calls("+") || expr.calls("-")) && expr.args.size() > 1 &&
           add(expr.args[0], sign) && add(expr.args[1], expr.calls("+") ? sign : -sign);
  }

  std::map<ColumnId, int> times;
  Int128 least = 0;
  Int128 most = 0;
};

Duration floor_of(Int128 micros) {
  return Duration(floor_quotient(static_cast<std::int64_t>(micros), 1000));
}

}  // namespace

std::optional<TimeBounds> time_bounds(std::span<const Expr> conditions, const Flow& left,
                                      const Flow& right) {
  constexpr Int128 kFarthest = Int128{kMicrosInDay} * 365 * 400;
  std::map<std::array<std::optional<ColumnId>, 2>, std::pair<Duration, Duration>> found;
  for (const Expr& condition : conditions) {
    const bool is_at_most = condition.calls("<") || condition.calls("<=") || condition.calls("=");
    const bool is_at_least = condition.calls(">") || condition.calls(">=") || condition.calls("=");
    TimeSum sum;
    if (!(is_at_most || is_at_least) || !sum.add(condition.args[0], 1) ||
        !sum.add(condition.args[1], -1) || sum.times.size() != 2)
      continue;
    std::pair<ColumnId, int> of_left = *sum.times.begin();
    std::pair<ColumnId, int> of_right = *sum.times.rbegin();
    if (!left.times.contains(of_left.first)) std::swap(of_left, of_right);
    if (!left.times.contains(of_left.first) || !right.times.contains(of_right.first) ||
        std::abs(of_right.second) != 1 || of_left.second != -of_right.second ||
        sum.least < -kFarthest || sum.most > kFarthest) {
      continue;
    }
    // It now compares sign * (right - left) + span with zero.
    const int sign = of_right.second;
    const std::optional<Duration> left_ahead = left.times.at(of_left.first).ahead;
    const std::optional<Duration> right_ahead = right.times.at(of_right.first).ahead;
    const Duration shift = left_ahead.value_or(Duration(0)) - right_ahead.value_or(Duration(0));
    const std::array columns{left_ahead ? std::nullopt : std::optional(of_left.first),
                             right_ahead ? std::nullopt : std::optional(of_right.first)};
    auto& [from, to] = found.try_emplace(columns, Duration::min(), Duration::max()).first->second;
    if (sign > 0 ? is_at_least : is_at_most)
      from = std::max(from, floor_of(sign > 0 ? -sum.most : sum.least) + shift);
    if (sign > 0 ? is_at_most : is_at_least)
      to = std::min(to, -floor_of(sign > 0 ? sum.least : -sum.most) + shift);
  }
  for (const auto& [columns, bounds] : found) {
    const auto [from, to] = bounds;
    if (from != Duration::min() && to != Duration::max())
      return TimeBounds{columns, from, std::max(from, to)};
  }
  return std::nullopt;
}

}  // namespace tine::sql
