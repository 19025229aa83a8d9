#include "with_options.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "tine/sql/conversions.hpp"

namespace tine::sql {

WithOptions::WithOptions(const Node& list, const Place& statement,
                         const std::vector<std::string>& known)
    : list_(list), statement_(statement) {
  for (const Node& option : list) {
    const std::string& name = option["defname"].text;
    if (std::ranges::count(known, name) == 0 || option["defnamespace"]) {
      const std::string near = suggestion(name, known);
      option.fail(fmt::format("there is no option \"{}\" here{}", name,
                              !near.empty() || known.empty()
                                  ? near
                                  : fmt::format("; there are: {}", fmt::join(known, ", "))));
    }
    if (find(name) != &option) option.fail("this option is given twice");
    if (option["arg"].kind != "String")
      option.fail(fmt::format("write {} = '...', with the value in single quotes", name));
  }
}

const Node* WithOptions::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      list_, [&](const Node& option) { return option["defname"].text == name; });
  return found == list_.end() ? nullptr : &*found;
}

Place WithOptions::place_of(std::string_view name) const {
  return find(name) != nullptr ? find(name)->place : statement_;
}

std::optional<std::string> WithOptions::text(std::string_view name) const {
  const Node* const option = find(name);
  return option != nullptr ? std::optional((*option)["arg"].text) : std::nullopt;
}

std::size_t WithOptions::choice(std::string_view name,
                                const std::vector<std::string>& values) const {
  const auto found =
      std::ranges::find(values, boost::to_lower_copy(text(name).value_or(values.front())));
  if (found == values.end())
    fail_at(place_of(name), fmt::format("{} is one of '{}'", name, fmt::join(values, "', '")));
  return static_cast<std::size_t>(found - values.begin());
}

std::optional<Duration> WithOptions::duration(std::string_view name) const {
  const auto written = text(name);
  if (!written) return std::nullopt;
  Arena arena;
  const Interval span = *placed(place_of(name), [&] {
                           return from_text({Kind::interval}, *written, {}, arena);
                         }).interval;
  if (span.months != 0 || span.length() < 1000 ||
      span.length() > std::chrono::microseconds(std::chrono::years(1000)).count())
    fail_at(place_of(name),
            fmt::format("{} is a length of time with no months, such as '90 seconds' or '30 days'",
                        name));
  return Duration(static_cast<std::int64_t>(span.length() / 1000));
}

void WithOptions::refuse(std::initializer_list<std::string_view> names,
                         std::string_view why) const {
  for (const std::string_view name : names) {
    if (find(name) != nullptr) fail_at(place_of(name), fmt::format("{} {}", name, why));
  }
}

}  // namespace tine::sql
