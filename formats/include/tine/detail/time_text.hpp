#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tine/error.hpp"
#include "tine/field.hpp"
#include "tine/time.hpp"

// Times as people write them. Each is rounded down to a millisecond, and a failure throws Error.
namespace tine::detail {

/// A number that is a time of our era only in another unit than it was taken to have.
class WrongUnit : public Error {
 public:
  WrongUnit(const std::string& cause, std::string_view unit) : Error(cause), unit_(unit) {}

  /// The cause, and how to state the unit of that member of a struct.
  std::string with_remedy(std::string_view member) const;

 private:
  std::string_view unit_;
};

/// A count from the epoch. With no unit it is milliseconds. Throws WrongUnit.
Time time_from(std::int64_t count, std::optional<TimeUnit> unit);
Time time_from(double count, std::optional<TimeUnit> unit);

struct TimeSpelling {
  std::optional<TimeUnit> unit;
  /// A time with no zone is ambiguous, unless this supplies one.
  std::optional<std::chrono::minutes> utc_offset;
};

/// Reads such a count, or ISO 8601 with a zone.
Time parse_time(std::string_view text, const TimeSpelling& spelling = {});

/// ISO 8601 in UTC. Outside the years 0 to 9999, the count of milliseconds.
std::string time_text(Time time);

}  // namespace tine::detail
