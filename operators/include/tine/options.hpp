#pragma once

#include <cstdint>
#include <optional>

#include "tine/time_zone.hpp"

// The settings of operators, to be filled with designated initialisers.
namespace tine {

/// Whose records are kept when they have no match.
enum class Join { inner, left, right, full };

namespace detail {

constexpr bool keeps_left(Join join) { return join == Join::left || join == Join::full; }
constexpr bool keeps_right(Join join) { return join == Join::right || join == Join::full; }

}  // namespace detail

struct EventTimeOptions {
  /// A partition's watermark trails the latest time seen in it by this much.
  Duration lag{0};
  /// A partition that has had no records for this long, by the wall clock, stops holding back the
  /// others. If all are idle, event time moves on with the wall clock.
  std::optional<Duration> idle;
  /// A partition whose watermark is further ahead of one that has unread records is not read.
  Duration max_drift = std::chrono::minutes(1);
  /// A time further ahead of the wall clock is a bad record. Without it, a few such times count in
  /// their own windows, and only one that would take the watermark a day ahead is bad.
  std::optional<Duration> max_ahead;
  /// A time further ahead of its partition's latest, or its first, moves the watermark only once
  /// six records in a row have been that far ahead. Duration::max() believes every record.
  Duration max_jump = std::chrono::minutes(5);
};

struct TableOptions {
  /// A row that has not been written for this long, by the wall clock, is deleted.
  std::optional<Duration> ttl;
  /// Keeps rows whose tuple or struct keys share this many leading fields in one shard, so that
  /// `state_scan` can find them by those fields.
  std::uint32_t shard_fields = 0;
};

struct WindowOptions {
  /// A window stays open until the watermark is this far past its end.
  Duration grace{0};
  /// Also give each open window's result after every batch that adds to it.
  bool updating = false;
  /// Go by the wall clock when a record's batch was cut, not by event time.
  bool processing_time = false;
  /// Drop and count the late records that no late stream takes, which are otherwise bad records.
  bool drop_late = false;
  /// Moves the windows' bounds this much later. For calendar windows, by the zone's clocks.
  Duration offset{0};
};

/// A left record at time t matches the right ones in [t + from, t + to].
struct IntervalOptions {
  Duration from{0};
  Duration to{0};
  Duration grace{0};
  /// As for windows.
  bool drop_late = false;
};

/// For as-of joins and deduplication, which take each record once the watermark has passed it.
struct WaitOptions {
  /// How much longer a record waits.
  Duration grace{0};
  /// As for windows.
  bool drop_late = false;
};

struct ProcessOptions {
  /// Hold records back until the watermark passes them, and deliver them and the timers in
  /// event-time order. Only then can a record be late.
  bool event_time_order = false;
  Duration grace{0};
  /// Forget a key that has had no record for this long: in event time if the stream has it, and
  /// else by the wall clock.
  std::optional<Duration> expire_after;
  /// As for windows.
  bool drop_late = false;
};

struct AsyncOptions {
  /// Across all of the process's threads.
  std::size_t in_flight = 100;
  /// A call that takes longer fails its batch, as tine::Retry does.
  Duration timeout = std::chrono::seconds(10);
};

struct TimeWindows {
  Duration size;
  Duration slide;
  WindowOptions options;
};

struct CalendarWindows {
  enum class Unit { day, week, month };

  Unit unit;
  TimeZone zone;
  WindowOptions options;
};

struct SessionWindows {
  Duration gap;
  WindowOptions options;
};

struct CountWindows {
  std::int64_t size;
  std::int64_t slide;
};

/// Windows are half-open, and their ends are multiples of `slide` from the epoch, plus the
/// offset.
constexpr TimeWindows sliding(Duration size, Duration slide, WindowOptions options = {}) {
  return {size, slide, options};
}
constexpr TimeWindows tumbling(Duration size, WindowOptions options = {}) {
  return {size, size, options};
}

/// From one midnight to the next in that zone, however long that is. Weeks begin on Monday.
inline CalendarWindows daily(const TimeZone& zone, WindowOptions options = {}) {
  return {CalendarWindows::Unit::day, zone, options};
}
inline CalendarWindows weekly(const TimeZone& zone, WindowOptions options = {}) {
  return {CalendarWindows::Unit::week, zone, options};
}
inline CalendarWindows monthly(const TimeZone& zone, WindowOptions options = {}) {
  return {CalendarWindows::Unit::month, zone, options};
}

/// A session ends `gap` after its last record.
constexpr SessionWindows session(Duration gap, WindowOptions options = {}) {
  return {gap, options};
}

/// After every `slide` records of a key, its latest `size`.
constexpr CountWindows sliding_count(std::int64_t size, std::int64_t slide) {
  return {size, slide};
}
constexpr CountWindows tumbling_count(std::int64_t size) { return {size, size}; }

}  // namespace tine
