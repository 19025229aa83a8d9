#include "help.hpp"

#include <fmt/core.h>

#include "flags.hpp"
#include "shell.hpp"

namespace tine::detail {
namespace {

constexpr std::string_view kSourceAddresses = R"(
Source addresses:
  file:PATH                   The lines of a file, or of the files in a directory.
  kafka://HOST:PORT/TOPIC     Also HOST:PORT,HOST:PORT, and TOPIC,TOPIC or ^PATTERN.
)";

constexpr std::string_view kSinkAddresses = R"(
Sink addresses:
  stdout:                     A line for each record.
  file:PATH                   A line for each record, exactly once.
  kafka://HOST:PORT/TOPIC     Exactly once, for read_committed consumers.
  postgresql://USER@HOST:PORT/DATABASE?table=NAME[&mode=append|upsert]
)";

std::string own_addresses(const auto& schemes) {
  std::string lines;
  for (const auto& [scheme, make] : schemes) {
    lines += fmt::format("  {:<28}Provided by this job.\n", scheme + ":...");
  }
  return lines;
}

}  // namespace

std::string job_help(const std::string& program, const Plan& plan, const Connectors& own) {
  std::vector<PlanSink> sinks;
  for (const PlanSink& sink : plan.sinks) {
    if (!sink.factory) sinks.push_back(sink);
  }
  std::vector<StateSpec> states;
  for (const PlanState& state : plan.states) {
    if (!state.spec.internal) states.push_back(state.spec);
  }

  std::string usage = shell_command({program}) + " run --data DIR";
  for (const PlanSource& source : plan.sources) usage += " --source " + source.name + "=ADDRESS";
  for (const PlanSink& sink : sinks) usage += " --sink " + sink.name + "=ADDRESS";

  std::string help = fmt::format(
      "Usage: {} [FLAGS]\n\n{} is a Tine job.\n"
      "  sources:    {}\n  sinks:      {}\n  states:     {}\n  functions:  {}\n",
      usage, plan.job, names_of(plan.sources), names_of(sinks), names_of(states),
      names_of(plan.functions));
  help += std::string(kSourceAddresses) + own_addresses(own.sources);
  help += std::string(kSinkAddresses) + own_addresses(own.sinks);
  help += flags_help();
  if (!states.empty()) {
    help += fmt::format(
        "\nTo read the results:\n"
        "  tine query --connect PORT {0} --top 10    while it runs with --listen PORT\n"
        "  tine dump --data DIR {0}                  once it has stopped\n",
        states.front().name);
  }
  return help;
}

}  // namespace tine::detail
