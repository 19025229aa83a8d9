#include "tine/node/flag_parser.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "tine/error.hpp"

namespace tine::node {
namespace {

void declare(CLI::App& app, const std::vector<Flag>& flags) {
  // Words are taken as extras, because CLI11 would split the JSON key [1,2] into two.
  app.allow_extras();
  app.option_defaults()->group("Flags");
  app.set_help_flag("-h,--help", "Print this help.");
  for (const Flag& flag : flags) {
    if (flag.shape.empty()) {
      app.add_flag_callback(
             flag.name, [&flag] { flag.take(""); }, flag.help)
          ->disable_flag_override();
      continue;
    }
    const auto take_all = [&flag](const CLI::results_t& texts) {
      try {
        std::ranges::for_each(texts, flag.take);
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", flag.name, error.what()));
      }
      return true;
    };
    CLI::Option* option = app.add_option(flag.name, take_all, flag.help)->option_text(flag.shape);
    if (flag.repeatable) option->take_all();
  }
}

}  // namespace

std::optional<Operands> parse_flags(const std::vector<Flag>& flags,
                                    const std::vector<std::string>& arguments, const char* hint) {
  CLI::App app;
  declare(app, flags);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what());
  }
  const std::vector<std::string> words = app.remaining();
  const auto dashes = std::ranges::find(words, "--");
  Operands operands{{words.begin(), dashes}};
  if (dashes != words.end()) operands.after_dashes.emplace(dashes + 1, words.end());
  for (const std::string& word : operands.before_dashes) {
    if (!word.starts_with("--")) continue;
    throw Error(fmt::format("there is no flag {} for this command{}",
                            word.substr(0, word.find('=')), hint));
  }
  return operands;
}

std::string flags_help(const std::vector<Flag>& flags) {
  CLI::App app;
  declare(app, flags);
  CLI::Formatter formatter;
  formatter.column_width(28);
  return formatter.make_groups(&app, CLI::AppFormatMode::Normal);
}

}  // namespace tine::node
