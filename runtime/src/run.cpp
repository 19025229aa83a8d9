#include "tine/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "help.hpp"
#include "launch.hpp"
#include "plan_text.hpp"
#include "shell.hpp"
#include "tine/detail/flag_words.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/detail/run_file.hpp"
#include "tine/sql/one_off.hpp"
#include "tine/topology.hpp"

namespace tine {
namespace detail {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

using Build = std::function<void(Topology&)>;
using Words = std::vector<std::string>;

/// The job's name at the `tine node` that started this process, or null. The command line is then
/// the node's, and of no use to people.
const char* submitted_as() { return std::getenv("TINE_SUBMITTED_AS"); }

/// A version that fails on trial is undone with its flags, so its skips are given again.
Words upgrade_with_skips(const char* job, const Words& command) {
  GivenFlags upgrade = flags_in({"tine", "upgrade", job, "--add-flags", "--"});
  for (const GivenFlag& flag : flags_in(command)) {
    if (flag.name == "--skip") upgrade = overlaid(upgrade, {{flag.name, flag.value}});
  }
  return words_of(upgrade);
}

std::string way_past(const ErrorWithRemedy& error, Words command) {
  if (const char* const job = submitted_as()) {
    if (command[1] == "check") {
      return fmt::format("{}\n{}, add to the job's flags: {}", error.what(), error.remedy(),
                         error.flag());
    }
    command = upgrade_with_skips(job, command);
  }
  const std::string& flag = error.flag();
  const std::size_t space = flag.find(' ');
  command.push_back(flag.substr(0, space));
  if (space != std::string::npos) command.push_back(flag.substr(space + 1));
  return fmt::format("{}\n{}, run:\n  {}", error.what(), error.remedy(), shell_command(command));
}

bool wants_help(const Words& command) {
  return command.size() == 1 || command[1] == "help" ||
         std::ranges::any_of(command, [](auto& word) { return word == "--help" || word == "-h"; });
}

/// Does what needs no address and no state, and returns whether the command was of that kind.
bool answer_from_code(const std::string& name, const Build& build, const Words& command) {
  const std::string& verb = command[1];
  if (verb != "run" && verb != "check" && verb != "plan" && verb != "--version") {
    throw Error(
        fmt::format("the first word must be `run`, `check` or `plan`, as in: {} run --data DIR ...",
                    shell_command({command[0]})));
  }
  Words arguments(command.begin() + 2, command.end());
  const bool dot = verb == "plan" && std::erase(arguments, "--dot") > 0;
  const Flags flags = read_flags(arguments);
  if (flags.version || verb == "--version") {
    fmt::print("{}, built with Tine {}\n", name, TINE_VERSION);
    return true;
  }
  if (verb != "plan") return false;
  fmt::print("{}", (dot ? plan_dot : plan_text)(*build_plan(name, build, flags.params)));
  return true;
}

/// `operands` were typed after the verb, and are left out of `command`.
int run_command(const std::string& name, const Build& build, const Words& command,
                const Connectors& own, const Words& operands = {}) {
  watch_allocations();
  if (wants_help(command)) {
    const bool asked = command.size() > 1;
    fmt::print(asked ? stdout : stderr, "{}", job_help(name, build, command, own, operands));
    return asked ? 0 : kMisused;
  }

  // Only for `run`: a check that is stopped must not exit with 0.
  std::optional<StopSignals> signals;
  if (command[1] == "run") signals.emplace();
  std::optional<Launch> launch;
  try {
    if (answer_from_code(name, build, command)) return 0;
    const Flags flags = parse_flags({command.begin() + 2, command.end()});
    if (flags.json_logs)
      log_as_json([](const std::string& text, std::string& out) { dump_json(text, out); });
    const auto answering_sql = [&](Topology& topology) {
      build(topology);
      Access::plan(topology).answer_sql = sql::answer_select;
    };
    launch = prepare_launch(flags, build_plan(name, answering_sql, flags.params), own, !signals);
    signals ? run_job(*launch, *signals) : check_job(*launch);
    return 0;
  } catch (const ErrorWithRemedy& error) {
    Words typed = command;
    typed.insert(typed.begin() + 2, operands.begin(), operands.end());
    log_error(way_past(error, typed));
  } catch (const std::exception& error) {
    const Words start =
        operands.empty() ? Words{command[0]} : Words{command[0], "run", operands[0]};
    log_error(
        launch || submitted_as() != nullptr
            ? error.what()
            : fmt::format("{}\nFor help, run: {} --help", error.what(), shell_command(start)));
  }
  return launch ? kFailed : kMisused;
}

}  // namespace

int run_job_file(Words command,
                 const std::function<TopologyFile(const std::filesystem::path&)>& read) {
  if (command.size() < 3 || command[2].starts_with('-')) {
    const std::string usage = fmt::format(
        "Usage: tine {0} FILE.sql|FILE.yaml FLAGS...\nFor the flags, run: tine {0} FILE --help",
        command.at(1));
    if (!wants_help(command)) throw Error("the job's file comes first\n" + usage);
    fmt::print("{}\n", usage);
    return 0;
  }
  const std::string path = local_path(command[2]);
  command.erase(command.begin() + 2);
  if (std::string start(4, ' '); std::filesystem::is_regular_file(path) &&
                                 std::ifstream(path).read(start.data(), 4) && start == "\177ELF") {
    throw Error(fmt::format("{} is a program, not a topology's file; run: {}", path,
                            shell_command({path, command[1]})));
  }
  const TopologyFile file = read(path);
  return run_command(file.name, file.build, command, {}, {path});
}

}  // namespace detail

int run(std::string name, std::function<void(Topology&)> build, int argc, char** argv,
        Connectors connectors) {
  std::vector<std::string> command(argv, argv + argc);
  if (command.empty()) command.push_back(name);
  return detail::run_command(name, build, command, connectors);
}

}  // namespace tine
