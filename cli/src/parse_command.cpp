#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <boost/algorithm/hex.hpp>
#include <map>

#include "command.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/shard.hpp"

namespace tine::cli {
namespace {

using enum Command::Verb;

constexpr std::string_view kOverview = R"(Usage: tine COMMAND ...

Reads the state of a Tine job, and prints JSON.

A job that is running, with --listen HOST:PORT:
  tine query --connect HOST:PORT STATE KEY...      the values of keys
  tine query --connect HOST:PORT STATE --prefix P  rows in key order; also --from and --to
  tine query --connect HOST:PORT STATE --top N     the rows with the largest values
  tine call --connect HOST:PORT FUNCTION ARGS      the result of a DRPC function
  tine describe --connect HOST:PORT                its states, functions, offsets and counters
  tine rescale --connect HOST:PORT --workers N     spreads a cluster over N workers

A job that has stopped:
  tine dump --data DIR STATE [--top N]             a line for each key
  tine dump --data DIR                             its states, offsets and counters

For a command's flags, run: tine COMMAND --help
)";

const std::map<std::string, std::pair<Command::Verb, const char*>> kVerbs{
    {"dump", {dump, "--data DIR [STATE]\n\nPrints a stopped job's state, a line for each key."}},
    {"query",
     {query,
      "--connect HOST:PORT STATE [KEY...]\n\nReads a running job's state at one commit. A string "
      "key is written as itself, and any other\nas JSON. Put keys that start with '-' after --."}},
    {"call", {call, "--connect HOST:PORT FUNCTION [ARGS]\n\nRuns a DRPC function at one commit."}},
    {"describe",
     {describe,
      "--connect HOST:PORT | --data DIR\n\nPrints a job's states, offsets and counters."}},
    {"rescale",
     {rescale,
      "--connect HOST:PORT --workers N\n\nSpreads a cluster's state over N workers, and waits "
      "until that has committed."}},
};

std::string page_from_hex(const std::string& text) {
  try {
    return boost::algorithm::unhex(text);
  } catch (const boost::algorithm::hex_decode_error&) {
    throw Error("pass the next_page of the reply before, unchanged");
  }
}

class Parser {
 public:
  explicit Parser(Command& command) : command_(command) {
    // Words are taken as extras, because CLI11 would split the JSON key [1,2] into two.
    app_.allow_extras();
    app_.option_defaults()->group("Flags");
    app_.set_help_flag("-h,--help", "Print this help.");
    const Command::Verb verb = command.verb;
    if (verb != dump) add_connection();
    if (verb == dump || verb == describe) {
      add("--data", "DIR", "The data directory of a job that has stopped.",
          [this](const auto& text) { command_.data = text; });
    }
    if (verb == rescale) {
      command_.read.timeout = std::chrono::minutes(5);
      add("--workers", "N", "How many processes share the work.", [this](const auto& text) {
        command_.workers = detail::parse_count(text, 1, detail::kMaxShards);
      });
    }
    if (verb == query) add_range();
    if (verb == query || verb == dump) add_top();
    if (verb == call) {
      add("--limit", "N", "The most rows that any step may give. Default: 100000.",
          [this](const auto& text) {
            command_.row_limit = detail::parse_count(text, 1, detail::kMaxCallRows);
          });
    }
  }

  /// The words that are not flags. Nothing if help was asked for.
  std::optional<std::vector<std::string>> parse(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForHelp&) {
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw Error(error.what());
    }
    std::vector<std::string> words = app_.remaining();
    const auto end_of_flags = std::ranges::find(words, "--");
    for (const std::string& word : std::span(words.begin(), end_of_flags)) {
      if (word.starts_with("--")) throw Error("there is no flag " + word + " for this command");
    }
    if (end_of_flags != words.end()) words.erase(end_of_flags);
    command_.tls = detail::load_tls(tls_);
    return words;
  }

  std::string help() const {
    CLI::Formatter formatter;
    formatter.column_width(24);
    return formatter.make_groups(&app_, CLI::AppFormatMode::Normal);
  }

 private:
  CLI::Option* add(const std::string& name, const char* shape, const char* help,
                   const std::function<void(const std::string&)>& take) {
    const auto take_all = [name, take](const CLI::results_t& texts) {
      try {
        std::ranges::for_each(texts, take);
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", name, error.what()));
      }
      return true;
    };
    return app_.add_option(name, take_all, help)->option_text(shape);
  }

  void add_connection() {
    add("--connect", "[HOST:]PORT", "The job's --listen address.",
        [this](const auto& text) { command_.connect = detail::parse_endpoint(text); });
    add("--tls-cert", "FILE", "For a job that uses TLS: this client's PEM certificate.",
        [this](const auto& text) { tls_.certificate = text; });
    add("--tls-key", "FILE", "The certificate's key.",
        [this](const auto& text) { tls_.key = text; });
    add("--tls-ca", "FILE", "The CA that signed the job's certificate.",
        [this](const auto& text) { tls_.authority = text; });
    const bool reads = command_.verb != rescale;
    add("--timeout", "TIME",
        reads ? "For the whole query, waiting included. Default: 10s."
              : "How long to wait. Default: 5m.",
        [this](const auto& text) { command_.read.timeout = detail::parse_duration(text); });
    if (!reads) return;
    add("--after", "SOURCE:PARTITION@OFFSET", "Wait until this record has committed. Repeatable.",
        [this](const auto& text) {
          detail::parse_record_address(text);
          command_.read.after.push_back(text);
        })
        ->take_all();
  }

  void add_range() {
    add("--prefix", "P", "Rows whose key starts with this text, or with these fields.",
        [this](const auto& text) { range().prefix = text; });
    add("--from", "KEY", "Rows from this key on.",
        [this](const auto& text) { range().from = text; });
    add("--to", "KEY", "Rows before this key.", [this](const auto& text) { range().to = text; });
    add("--limit", "N", "Rows in a page. Default: 1000.", [this](const auto& text) {
      range().limit = detail::parse_count(text, 1, detail::kMaxQueryRows);
    });
    add("--page", "TOKEN", "The next_page of the reply before, with the same other flags.",
        [this](const auto& text) { range().page = page_from_hex(text); });
  }

  void add_top() {
    add("--top", "N", "The N rows with the largest values.", [this](const auto& text) {
      command_.top = detail::parse_count(text, 1, detail::kMaxQueryRows);
    });
    add("--by", "FIELD", "With --top: the field of the value to compare.",
        [this](const auto& text) { command_.by = text; });
  }

  detail::ScanRange& range() { return command_.range ? *command_.range : command_.range.emplace(); }

  Command& command_;
  detail::TlsFiles tls_;
  CLI::App app_;
};

void check(const Command& command) {
  const auto require = [](bool holds, const char* remedy) {
    if (!holds) throw Error(remedy);
  };
  require(command.by.empty() || command.top != 0, "--by needs --top N");
  switch (command.verb) {
    case dump:
      require(!command.data.empty(), "say where the job's state is, with --data DIR");
      require(command.words.empty(), "dump takes one state, and no keys");
      require(command.top == 0 || !command.name.empty(), "--top needs the name of a state");
      break;
    case describe:
      require(command.connect.has_value() == command.data.empty(),
              "give either --connect HOST:PORT or --data DIR");
      require(command.name.empty(), "describe takes only flags");
      break;
    case rescale:
      require(command.connect.has_value(), "say where the job listens, with --connect HOST:PORT");
      require(command.workers != 0, "say how many workers, with --workers N");
      require(command.name.empty(), "rescale takes only flags");
      break;
    case query:
    case call:
      require(command.connect.has_value(), "say where the job listens, with --connect HOST:PORT");
      require(!command.name.empty(), "name a state or function; `tine describe` lists them");
      require(
          int{!command.words.empty()} + int{command.range.has_value()} + int{command.top != 0} < 2,
          "ask for only one of these: keys, a range of rows, or --top");
  }
}

}  // namespace

std::optional<Command> parse_command(std::vector<std::string> arguments) {
  if (arguments.empty()) throw Error(fmt::format("a command is missing\n\n{}", kOverview));
  const std::string verb = arguments.front();
  arguments.erase(arguments.begin());
  if (verb == "--help" || verb == "-h" || verb == "help") {
    fmt::print("{}", kOverview);
    return std::nullopt;
  }
  const auto known = kVerbs.find(verb);
  if (known == kVerbs.end()) {
    throw Error(fmt::format("there is no command \"{}\"\n\n{}", verb, kOverview));
  }

  Command command{known->second.first};
  Parser parser(command);
  try {
    const auto words = parser.parse(arguments);
    if (!words) {
      fmt::print("Usage: tine {} {}\n{}", verb, known->second.second, parser.help());
      return std::nullopt;
    }
    if (!words->empty()) {
      command.name = words->front();
      command.words.assign(words->begin() + 1, words->end());
    }
    check(command);
  } catch (const Error& error) {
    throw Error(fmt::format("{}\nFor help, run: tine {} --help", error.what(), verb));
  }
  return command;
}

}  // namespace tine::cli
