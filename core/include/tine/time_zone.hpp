#pragma once

#include <memory>
#include <string>

#include "tine/time.hpp"

namespace tine {

/// A zone of the system's time zone database. It is cheap to copy, and safe on any thread.
class TimeZone {
 public:
  /// What a zone's clocks show.
  using LocalTime = std::chrono::local_time<Duration>;

  /// Such as "Europe/Berlin" or "UTC". Throws tine::Error if there is none of that name.
  TimeZone(const std::string& name);  // NOLINT(google-explicit-constructor)
  TimeZone(const char* name) : TimeZone(std::string(name)) {}  // NOLINT

  const std::string& name() const;
  LocalTime to_local(Time time) const;
  /// The first time at which its clocks show `local` or later.
  Time from_local(LocalTime local) const;
  Date date_of(Time time) const {
    return Date(std::chrono::floor<std::chrono::days>(to_local(time)).time_since_epoch());
  }

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace tine
