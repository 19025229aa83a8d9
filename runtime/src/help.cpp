#include "help.hpp"

#include <fmt/core.h>

#include "flags.hpp"
#include "shell.hpp"
#include "tine/detail/plan.hpp"
#include "tine/topology.hpp"

namespace tine::detail {
namespace {

constexpr std::string_view kSourceAddresses = R"(
Source addresses:
  file:PATH                   The lines of a file, or of the files in a directory.
  kafka://HOST:PORT/TOPIC     Also HOST:PORT,HOST:PORT, and TOPIC,TOPIC or ^PATTERN.
  s3://BUCKET/PREFIX          The lines of the objects at or below the prefix.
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

std::vector<PlanSink> addressed_sinks(const Plan& plan) {
  std::vector<PlanSink> sinks;
  for (const PlanSink& sink : plan.sinks) {
    if (!sink.factory) sinks.push_back(sink);
  }
  return sinks;
}

std::vector<StateSpec> public_states(const Plan& plan) {
  std::vector<StateSpec> states;
  for (const PlanState& state : plan.states) {
    if (!state.spec.internal) states.push_back(state.spec);
  }
  return states;
}

std::string param_flag(const Param& param) {
  return fmt::format("--param {}={}", param.name, param.shape);
}

std::string required_flags(const Plan* plan, const std::vector<Param>& params) {
  std::string flags = "--data DIR";
  if (plan != nullptr) {
    for (const PlanSource& source : plan->sources) {
      if (!source.factory && source.address.empty())
        flags += " --source " + source.name + "=ADDRESS";
    }
    for (const PlanSink& sink : addressed_sinks(*plan)) {
      if (sink.address.empty()) flags += " --sink " + sink.name + "=ADDRESS";
    }
  }
  for (const Param& param : params) {
    if (!param.otherwise) flags += " " + param_flag(param);
  }
  return flags;
}

std::string parts(const Plan& plan) {
  return fmt::format("  sources:    {}\n  sinks:      {}\n  states:     {}\n  functions:  {}\n",
                     names_of(plan.sources), names_of(addressed_sinks(plan)),
                     names_of(public_states(plan)), names_of(plan.functions));
}

std::string parameters(const std::vector<Param>& params) {
  std::string lines = params.empty() ? "" : "\nParameters:\n";
  for (const Param& param : params) {
    lines += fmt::format("  {:<26}  {}.\n", param_flag(param),
                         param.otherwise ? "Default: " + *param.otherwise : "Required");
  }
  return lines;
}

std::string how_to_read(const Plan& plan) {
  const std::vector<StateSpec> states = public_states(plan);
  if (states.empty()) return {};
  return fmt::format(
      "\nTo read the results:\n"
      "  tine query --connect PORT {0} --top 10    while it runs with --listen PORT\n"
      "  tine dump --data DIR {0}                  once it has stopped\n",
      states.front().name);
}

}  // namespace

std::string job_help(const std::string& name, const std::function<void(Topology&)>& build,
                     const std::vector<std::string>& command, const Connectors& own,
                     const std::vector<std::string>& operands) {
  std::vector<Param> params;
  std::shared_ptr<const Plan> plan;
  std::string job;
  try {
    plan = build_plan(name, build, params_among(command), &params);
    job = parts(*plan);
  } catch (const std::exception& error) {
    job =
        fmt::format("  Its sources, sinks and any further parameters cannot be listed yet:\n  {}\n",
                    error.what());
  }

  std::string help = fmt::format(
      "Usage: {0} run{4} {1} [FLAGS]\n"
      "       {0} check{4} ...      With the flags of run: exits with 0 if that would start. "
      "Writes "
      "nothing.\n"
      "       {0} plan{4} [--dot]   Prints the job's graph, as text or for Graphviz.\n\n{2} is a "
      "Tine "
      "job.\n{3}",
      shell_command({command[0]}), required_flags(plan.get(), params), name, job,
      operands.empty() ? "" : " " + shell_command(operands));
  help += parameters(params);
  help += std::string(kSourceAddresses) + own_addresses(own.sources);
  help += std::string(kSinkAddresses) + own_addresses(own.sinks);
  help += flags_help();
  if (plan) help += how_to_read(*plan);
  return help;
}

}  // namespace tine::detail
