#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "command.hpp"
#include "job_files.hpp"
#include "tine/detail/credentials.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/shard.hpp"
#include "tine/node/node_flags.hpp"
#include "verbs.hpp"

namespace tine::cli {
namespace {

using enum Command::Verb;
using detail::local_path;
using Text = const std::string&;
using Words = std::vector<std::string>;

constexpr std::uint32_t kMaxLogLines = 1'000'000;

void require(bool holds, const char* remedy) {
  if (!holds) throw Error(remedy);
}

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
    if (is({node})) {
      flags_ = node::node_flags(command.node);
      return;
    }
    if (is({new_project})) return;
    if (!is({dump, savepoints})) add_connection();
    if (is({dump, describe})) {
      add("--data", "DIR", "The data directory of a job that has stopped.",
          [this](Text text) { command_.data = local_path(text); });
    }
    if (is({dump})) {
      add("--share", "",
          "Print the share of one worker of a cluster, which is not the whole state.",
          [this](Text) { command_.share = true; });
    }
    if (is({delete_job}))
      add("--yes", "", "Do not ask first.", [this](Text) { command_.yes = true; });
    if (is({sql})) {
      add("--command,-c", "SQL", "Answer this, and give no prompt.",
          [this](Text text) { command_.query = text; });
    }
    if (is({query})) add_range();
    if (is({query, dump})) add_top();
    if (is({call})) {
      add_count("--limit", "The most rows that any step may give. Default: 100000.",
                command.row_limit, 1, detail::kMaxCallRows);
    }
    if (is({rescale, submit, rebalance})) {
      add_count("--workers",
                is({submit}) ? "How many processes share the work. Default: 1."
                             : "How many processes share the work.",
                command.workers, 1, detail::kMaxShards);
    }
    if (is({submit})) {
      command.workers = 1;
      add_count("--standbys", "How many more wait to replace one. Default: 0.", command.standbys, 0,
                detail::kMaxShards);
    }
    if (is({submit, upgrade})) add_bundle();
    if (is({upgrade})) {
      add("--add-flags", "", "Add the flags after -- to the job's, in place of replacing those.",
          [this](Text) { command_.add_flags = true; });
    }
    if (is({logs})) {
      add_count("--lines", "How many lines of each. Default: 100.", command.lines, 1, kMaxLogLines);
      add_count("--process", "Only this process's.", command.process, 1, INT32_MAX);
    }
    add("--json", "", "Print JSON, as queries always do.", [this](Text) { command_.json = true; });
  }

  /// False if help was asked for.
  bool parse(const Words& arguments) {
    const bool has_file = is({sql}) && !arguments.empty() && is_sql(arguments.front());
    const std::optional<node::Operands> operands = node::parse_flags(
        flags_, has_file ? without_job_flags(arguments) : arguments, where_others_go());
    if (!operands) return false;
    Words words = operands->before_dashes;
    if (is({submit, upgrade})) {
      command_.bundle.arguments = operands->after_dashes;
    } else if (operands->after_dashes) {
      std::ranges::copy(*operands->after_dashes, std::back_inserter(words));
    }
    take_words(std::move(words));
    check();
    command_.tls = detail::load_tls(tls_);
    if (command_.connect && !command_.token.empty() && !command_.insecure) {
      detail::refuse_bare_token(*command_.connect, command_.tls, "give --insecure");
    }
    return true;
  }

  std::string help() const { return node::flags_help(flags_); }

 private:
  bool is(std::initializer_list<Command::Verb> verbs) const {
    return std::ranges::count(verbs, command_.verb) != 0;
  }

  /// Takes the file and the flags of a job that is tried out, and returns the others.
  Words without_job_flags(const Words& arguments) {
    command_.name = local_path(arguments.front());
    Words own;
    for (auto word = arguments.begin() + 1; word != arguments.end(); ++word) {
      const bool follows_own = word[-1] == "-c" || word[-1] == "--command";
      const bool is_own = follows_own || *word == "-c" || word->starts_with("--command") ||
                          *word == "--json" || *word == "--help" || *word == "-h";
      (is_own ? own : command_.words).push_back(*word);
    }
    return own;
  }

  const char* where_others_go() const {
    return is({submit, upgrade}) ? "; the job's own flags go after --" : "";
  }

  node::Flag& add(const char* name, const char* shape, std::string help,
                  std::function<void(Text)> take) {
    flags_.push_back({name, shape, std::move(help), std::move(take)});
    return flags_.back();
  }

  void add_count(const char* name, const char* help, std::uint32_t& count, std::uint32_t least,
                 std::uint32_t most) {
    add(name, "N", help,
        [&count, least, most](Text text) { count = detail::parse_count(text, least, most); });
  }

  void add_connection() {
    add("--connect", "[HOST:]PORT", "The --listen address of the node or job.",
        [this](Text text) { command_.connect = detail::parse_endpoint(text); });
    add("--token-file", "FILE", "Holds its token.",
        [this](Text text) { command_.token = detail::read_token(local_path(text)); });
    if (!is({list})) {
      add("--job,--name", "JOB", "At a node: the job's name.", [this](Text text) {
        require(!text.empty(), "its value is missing");
        command_.job = text;
      });
    }
    add("--tls-cert", "FILE", "If it uses TLS: this client's PEM certificate.",
        [this](Text text) { tls_.certificate = local_path(text); });
    add("--tls-key", "FILE", "The certificate's key.",
        [this](Text text) { tls_.key = local_path(text); });
    add("--tls-ca", "FILE", "The CA that signed its certificate.",
        [this](Text text) { tls_.authority = local_path(text); });
    add("--insecure", "", "Allow sending the token beyond loopback without TLS.",
        [this](Text) { command_.insecure = true; });
    Duration& timeout = command_.read.timeout;
    if (is({savepoint})) timeout = std::chrono::hours(1);
    if (is({activate, deactivate, rescale, submit, upgrade, rebalance, kill, delete_job})) {
      timeout = std::chrono::minutes(5);
    }
    add("--timeout", "DURATION",
        fmt::format("For the whole command. Default: {}.", detail::duration_text(timeout)),
        [&timeout](Text text) { timeout = detail::parse_duration(text); });
    if (!is({query, call, sql, describe, status, savepoint})) return;
    add("--after", "SOURCE:PARTITION@OFFSET", "Wait until this record has committed. Repeatable.",
        [this](Text text) {
          detail::parse_record_address(text);
          command_.read.after.push_back(text);
        })
        .repeatable = true;
  }

  void add_range() {
    add("--prefix", "P", "Rows whose key starts with this text, or with these fields.",
        [this](Text text) { range().prefix = text; });
    add("--from", "KEY", "Rows from this key on.", [this](Text text) { range().from = text; });
    add("--to", "KEY", "Rows before this key.", [this](Text text) { range().to = text; });
    add("--limit", "N", "Rows in a page. Default: 1000.",
        [this](Text text) { range().limit = detail::parse_count(text, 1, detail::kMaxQueryRows); });
    add("--page", "TOKEN", "The next_page of the reply before, with the same other flags.",
        [this](Text text) { range().page = page_from_hex(text); });
  }

  void add_top() {
    add_count("--top", "The N rows with the largest values.", command_.top, 1,
              detail::kMaxQueryRows);
    add("--by", "FIELD", "With --top: the field of the value to compare.",
        [this](Text text) { command_.by = text; });
  }

  void add_bundle() {
    LocalBundle& bundle = command_.bundle;
    add("--file", "PATH", "A file or directory for the job's working directory. Repeatable.",
        [&bundle](Text text) { bundle.files.push_back(local_path(text)); })
        .repeatable = true;
    add("--lib", "FILE", "A shared library that the nodes lack. Repeatable.", [&bundle](Text text) {
      bundle.libraries.push_back(local_path(text));
    }).repeatable = true;
    add("--memory-limit", "SIZE", "Kill a process past this. Default: 1.5 x its --memory + 256M.",
        [&bundle](Text text) {
          bundle.memory_limit = detail::parse_bytes(text);
          require(bundle.memory_limit != 0, "it cannot be 0");
        });
  }

  detail::ScanRange& range() { return command_.range ? *command_.range : command_.range.emplace(); }

  /// Where no state or function comes first, the job's name may.
  void take_words(Words words) {
    const auto next = [&] {
      if (words.empty()) return std::string();
      std::string word = std::move(words.front());
      words.erase(words.begin());
      return word;
    };
    if (is({dump, query, call, new_project, savepoints})) {
      command_.name = next();
      if (is({new_project}) && !command_.name.empty()) command_.name = local_path(command_.name);
      command_.words = std::move(words);
      return;
    }
    const std::size_t paths = is({savepoint, submit}) ? 1 : 0;
    if (!is({node, list, submit}) && command_.job.empty() && words.size() > paths) {
      command_.job = next();
    }
    if (is({savepoint})) {
      const std::string directory = next();
      require(!directory.empty(), "name the new directory that the savepoint goes into");
      const detail::Location place = detail::locate(directory);
      command_.name =
          place.local() ? std::filesystem::absolute(*place.local()).string() : place.string();
    } else if (is({submit, upgrade})) {
      if (!words.empty()) command_.bundle.executable = local_path(next());
      require(is({upgrade}) || !command_.bundle.executable.empty(),
              "name the job's executable or file");
      if (is({submit}) && command_.job.empty()) command_.job = default_name(command_.bundle);
    }
    if (words.empty()) return;
    throw Error(
        fmt::format(fmt::runtime(words.front().starts_with('-') ? "there is no flag {}{}"
                                                                : "\"{}\" follows no flag{}"),
                    words.front(), where_others_go()));
  }

  void check() const {
    const Command& command = command_;
    if (is({node})) return node::check_node_options(command.node);
    require(command.by.empty() || command.top != 0, "--by needs --top N");
    if (is({new_project})) {
      require(!command.name.empty() && command.words.empty(), "name one directory for the project");
      require(!command.name.starts_with('-'), "write a directory that starts with '-' as ./-NAME");
    } else if (is({savepoints})) {
      require(!command.name.empty() && command.words.empty(),
              "name the one place that the job's --savepoints names");
    } else if (is({dump})) {
      require(!command.data.empty(), "say where the job's state is, with --data DIR");
      require(command.words.empty(), "dump takes one state, and no keys");
      require(command.top == 0 || !command.name.empty(), "--top needs the name of a state");
    } else if (is({sql})) {
      require(
          command.connect.has_value() == command.name.empty() &&
              (command.connect || command.job.empty()),
          "give either FILE.sql and then its flags, or --connect HOST:PORT; a query goes after -c");
    } else if (is({describe})) {
      require(command.connect.has_value() == command.data.empty(),
              "give either --connect HOST:PORT or --data DIR");
      require(command.connect || command.job.empty(), "with --data, describe takes no job's name");
    } else {
      require(command.connect.has_value(),
              "say where the node or job listens, with --connect HOST:PORT");
    }
    require(!is({rescale}) || command.workers != 0, "say how many workers, with --workers N");
    require(!is({upgrade, rebalance, kill, delete_job, logs}) || !command.job.empty(),
            "name the job; `tine list` shows them");
    if (const LocalBundle& bundle = command.bundle; is({upgrade}) && bundle.executable.empty()) {
      require(bundle.files.empty() && bundle.libraries.empty(),
              "--file and --lib are part of a new bundle, so name its executable too");
      require(bundle.arguments || bundle.memory_limit != 0 || command.add_flags,
              "name the job, and then its new executable, its flags after --, or both");
    }
    if (!is({query, call})) return;
    require(!command.name.empty(), "name a state or function; `tine describe` lists them");
    require(
        int{!command.words.empty()} + int{command.range.has_value()} + int{command.top != 0} < 2,
        "ask for only one of these: keys, a range of rows, or --top");
  }

  Command& command_;
  detail::TlsFiles tls_;
  std::vector<node::Flag> flags_;
};

}  // namespace

std::optional<Command> parse_command(std::vector<std::string> arguments) {
  if (arguments.empty()) throw Error(fmt::format("a command is missing\n\n{}", kOverview));
  const std::string verb = arguments.front();
  arguments.erase(arguments.begin());
  if (verb == "--help" || verb == "-h" || verb == "help") {
    fmt::print("{}", kOverview);
    return std::nullopt;
  }
  if (verb == "--version") {
    fmt::print("tine {}\n", TINE_VERSION);
    return std::nullopt;
  }
  const auto known = std::ranges::find(kVerbs, verb, &VerbHelp::name);
  if (known == kVerbs.end()) {
    throw Error(fmt::format("there is no command \"{}\"\n\n{}", verb, kOverview));
  }

  Command command{known->verb};
  Parser parser(command);
  try {
    if (parser.parse(arguments)) return command;
  } catch (const Error& error) {
    throw Error(fmt::format("{}\nFor help, run: tine {} --help", error.what(), verb));
  }
  fmt::print("Usage: tine {} {}\n\n{}\n{}", verb, known->usage, known->purpose, parser.help());
  return std::nullopt;
}

}  // namespace tine::cli
