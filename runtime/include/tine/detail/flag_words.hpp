#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A job's command line, for code that must read or edit one without the job's own parser.
namespace tine::detail {

/// `--name`, `--name VALUE` or `--name=VALUE`. A word that follows no flag is a `name` alone.
struct GivenFlag {
  std::string name;
  std::optional<std::string> value;
  /// Whether it is one word, with a '='.
  bool joined = false;
};

using GivenFlags = std::vector<GivenFlag>;

/// `words_of` gives the same words back.
GivenFlags flags_in(const std::vector<std::string>& words);
std::vector<std::string> words_of(const GivenFlags& flags);

/// Splits the value of a flag that takes [NAME=]VALUE. The name is empty if there is none.
std::pair<std::string, std::string> split_name(const std::string& value);

/// The first such flag's value, which is empty if it has none. Of a flag that takes [NAME=]VALUE,
/// only one with no name counts.
std::optional<std::string> value_of(const GivenFlags& flags, std::string_view name);

/// `kept` and then `added`, less the kept flags that an added one sets anew. As between a config
/// file and the command line, that goes name by name for the flags that take one, and a
/// repeatable flag adds to the others.
GivenFlags overlaid(GivenFlags kept, const GivenFlags& added);

}  // namespace tine::detail
