#include "tine/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tine/detail/plan.hpp"

namespace tine {
namespace detail {

std::shared_ptr<const Plan> build_plan(const std::string& job,
                                       const std::function<void(Topology&)>& build,
                                       const std::map<std::string, std::string>& params,
                                       std::vector<Param>* declared) {
  std::vector<Param> unwanted;
  if (declared == nullptr) declared = &unwanted;
  auto plan = std::make_shared<Plan>();
  plan->job = job;
  Topology topology(*plan, params, *declared);
  build(topology);

  std::set<std::string> names;
  for (const Param& param : *declared) names.insert(param.name);
  for (const auto& [name, value] : params) {
    if (names.contains(name)) continue;
    throw Error(fmt::format("the job has no parameter \"{}\"; its parameters are: {}", name,
                            names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
  }
  for (const PlanFunction& function : plan->functions) {
    if (function.write_json != nullptr) continue;
    throw Error(
        fmt::format("the DRPC function \"{}\" ends in {}, whose values have no JSON form; "
                    "describe them with BOOST_DESCRIBE_STRUCT",
                    function.name, plan->nodes[function.result.node].name));
  }
  for (const PlanMigration& migration : plan->migrations) {
    const auto state = std::ranges::find_if(plan->states, [&](const PlanState& one) {
      return one.spec.name == migration.state && one.spec.owner() == migration.state;
    });
    if (state == plan->states.end()) {
      throw Error(fmt::format("the migration \"{}\" is for the state \"{}\", which the job lacks",
                              migration.label, migration.state));
    }
    state->spec.migrations = {migration.label};
  }
  return plan;
}

}  // namespace detail

Stream<std::string> Topology::drpc(const std::string& name) {
  return detail::stream_at<std::string>(
      detail::add_function(plan_, {.what = "drpc", .name = name}));
}

void Topology::read_param(const detail::Param& param,
                          const std::function<void(const std::string&)>& parse) {
  const std::string& name = param.name;
  if (std::ranges::count(declared_params_, name, &detail::Param::name) == 0) {
    declared_params_.push_back(param);
  }
  const auto given = params_.find(name);
  if (given == params_.end() && !param.otherwise) {
    throw Error(fmt::format("the job needs --param {}={}", name, param.shape));
  }
  try {
    if (given != params_.end()) parse(given->second);
  } catch (const Error& error) {
    throw Error(fmt::format("--param {}: {}", name, error.what()));
  }
}

}  // namespace tine
