#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tine::node {

struct Flag {
  std::string name;
  /// How its value is written. Empty for a switch, whose `take` gets no text.
  std::string shape;
  std::string help;
  /// May throw Error.
  std::function<void(const std::string&)> take;
  bool repeatable = false;
};

/// The words that are not flags.
struct Operands {
  std::vector<std::string> before_dashes;
  /// Empty if there is no --.
  std::optional<std::vector<std::string>> after_dashes;
};

/// Nothing if help was asked for. Throws Error for a mistake. `hint` follows an unknown flag.
std::optional<Operands> parse_flags(const std::vector<Flag>& flags,
                                    const std::vector<std::string>& arguments, const char* hint);

std::string flags_help(const std::vector<Flag>& flags);

}  // namespace tine::node
