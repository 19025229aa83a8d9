#include "tine/detail/flag_words.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>

namespace tine::detail {
namespace {

constexpr std::array kKeyedFlags{"--source", "--sink", "--param"};
constexpr std::array kFlagsByName{"--start", "--kafka-properties", "--schema-registry",
                                  "--registry-properties"};
constexpr std::array kRepeatableFlags{"--skip", "--divert", "--accept-loss", "--drop-state",
                                      "--fill"};

/// A job takes at most one flag for each.
std::string setting_of(const GivenFlag& flag) {
  const std::string value = flag.value.value_or("");
  if (std::ranges::count(kRepeatableFlags, flag.name) > 0) return flag.name + " " + value;
  if (std::ranges::count(kFlagsByName, flag.name) > 0)
    return boost::trim_copy(flag.name + " " + split_name(value).first);
  if (std::ranges::count(kKeyedFlags, flag.name) == 0) return flag.name;
  return flag.name + " " + boost::trim_copy(value.substr(0, value.find('=')));
}

}  // namespace

GivenFlags flags_in(const std::vector<std::string>& words) {
  GivenFlags flags;
  bool value_may_follow = false;
  for (const std::string& word : words) {
    const bool is_flag = word.starts_with("--");
    const std::size_t equals = word.find('=');
    if (!is_flag && value_may_follow) {
      flags.back().value = word;
    } else if (is_flag && equals != std::string::npos) {
      flags.push_back({word.substr(0, equals), word.substr(equals + 1), true});
    } else {
      flags.push_back({word});
    }
    value_may_follow = is_flag && equals == std::string::npos;
  }
  return flags;
}

std::vector<std::string> words_of(const GivenFlags& flags) {
  std::vector<std::string> words;
  for (const auto& [name, value, joined] : flags) {
    words.push_back(value && joined ? name + "=" + *value : name);
    if (value && !joined) words.push_back(*value);
  }
  return words;
}

std::pair<std::string, std::string> split_name(const std::string& value) {
  const std::size_t equals = value.find('=');
  if (equals == std::string::npos || value.find_first_of("/:") < equals) return {"", value};
  return {boost::trim_copy(value.substr(0, equals)), boost::trim_copy(value.substr(equals + 1))};
}

std::optional<std::string> value_of(const GivenFlags& flags, std::string_view name) {
  const auto found = std::ranges::find_if(flags, [&](const GivenFlag& flag) {
    return flag.name == name &&
           (std::ranges::count(kFlagsByName, name) == 0 || setting_of(flag) == name);
  });
  if (found == flags.end()) return std::nullopt;
  return found->value.value_or("");
}

GivenFlags overlaid(GivenFlags kept, const GivenFlags& added) {
  std::erase_if(kept, [&](const GivenFlag& flag) {
    return std::ranges::count(added, setting_of(flag), setting_of) > 0;
  });
  kept.insert(kept.end(), added.begin(), added.end());
  return kept;
}

}  // namespace tine::detail
