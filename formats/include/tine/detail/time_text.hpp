#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tine/error.hpp"
#include "tine/field.hpp"
#include "tine/time.hpp"

// Times as people write them. Each is rounded down to its type's unit, and a failure throws Error.
namespace tine::detail {

/// The years 1990 and 2100, in epoch seconds. No two units overlap between them.
inline constexpr std::int64_t kEraBegins = 631'152'000;
inline constexpr std::int64_t kEraEnds = 4'102'444'800;

/// A number that is a time of our era only in another unit than it was taken to have.
class WrongUnit : public Error {
 public:
  WrongUnit(const std::string& cause, std::string_view unit) : Error(cause), unit_(unit) {}

  /// The cause, and how to state the unit of that member of a struct.
  std::string with_remedy(std::string_view member) const;

 private:
  std::string_view unit_;
};

// T is Time or Timestamp.

/// A count from the epoch. With no unit it is of T's own. Throws WrongUnit.
template <class T = Time>
T time_from(std::int64_t count, std::optional<TimeUnit> unit);

struct TimeSpelling {
  std::optional<TimeUnit> unit;
  /// A time with no zone is ambiguous, unless this supplies one.
  std::optional<std::chrono::minutes> utc_offset;
};

/// Reads such a count, or ISO 8601 with a zone.
template <class T = Time>
T parse_time(std::string_view text, const TimeSpelling& spelling = {});
/// Reads 2024-01-31.
Date parse_date(std::string_view text);

/// ISO 8601 in UTC. Outside the years 0 to 9999, the count of its unit.
std::string time_text(Time time);
std::string timestamp_text(Timestamp time);
std::string date_text(Date date);
/// The same with no zone.
std::string local_timestamp_text(Timestamp time);
/// 09:30:00, -01:00:00.25 or 100:00:00.
std::string clock_text(std::chrono::microseconds span);

}  // namespace tine::detail
