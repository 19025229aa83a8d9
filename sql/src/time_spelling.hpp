#pragma once

#include "tine/sql/value.hpp"

// Times and intervals as PostgreSQL reads and writes them in the ISO style.
namespace tine::sql {

struct WrittenTime {
  std::int64_t local = 0;
  /// East of UTC, if the text names a zone.
  std::optional<std::int64_t> offset;
};

/// Reads 2024-01-31, 2024-01-31 12:00:00.5 or 2024-01-31T12:00+01:00. Nothing for other text.
std::optional<WrittenTime> read_time(std::string_view text);
std::optional<std::int64_t> read_time_of_day(std::string_view text);
/// Reads "1 day 02:00:00", "90 minutes" or "PT1H30M".
std::optional<Interval> read_interval(std::string_view text);

/// With `between` after the date.
std::string local_text(std::int64_t local, char between = ' ');
std::string time_of_day_text(std::int64_t micros);
/// +01, or +05:30. With `has_minutes`, +01:00.
std::string offset_text(std::int64_t offset, bool has_minutes = false);
std::string interval_text(const Interval& interval);

}  // namespace tine::sql
