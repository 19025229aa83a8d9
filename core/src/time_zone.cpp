#include "tine/time_zone.hpp"

#include <cctz/time_zone.h>

#include "tine/detail/in_quotes.hpp"
#include "tine/error.hpp"

namespace tine {

struct TimeZone::Rules {
  std::string name;
  cctz::time_zone zone;
};

TimeZone::TimeZone(const std::string& name) {
  Rules rules{name};
  // The library also takes paths and the machine's own zone, which would differ between workers.
  const bool is_name = !name.empty() && name.front() >= 'A' && name.front() <= 'Z' &&
                       name.find_first_of(std::string_view(".:\0", 3)) == std::string::npos;
  if (!is_name || !cctz::load_time_zone(name, &rules.zone)) {
    throw Error("there is no time zone " + detail::in_quotes(name) +
                "; write one such as \"Europe/Berlin\", and see that tzdata is installed");
  }
  rules_ = std::make_shared<const Rules>(std::move(rules));
}

const std::string& TimeZone::name() const { return rules_->name; }

TimeZone::LocalTime TimeZone::to_local(Time time) const {
  const std::chrono::seconds offset(rules_->zone.lookup(floor<std::chrono::seconds>(time)).offset);
  return LocalTime(detail::shifted(time, offset).time_since_epoch());
}

Time TimeZone::from_local(LocalTime local) const {
  const auto second = floor<std::chrono::seconds>(local);
  const auto found = rules_->zone.lookup(cctz::civil_second() + second.time_since_epoch().count());
  if (found.kind == cctz::time_zone::civil_lookup::SKIPPED) return found.trans;
  return found.pre + (local - second);
}

}  // namespace tine
