#include "tine/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <set>

#include "tine/detail/quantity.hpp"
#include "tine/detail/time_text.hpp"

namespace tine {
namespace detail {
namespace {

template <class Number>
bool read_number(const std::string& text, Number& number) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end;
}

}  // namespace

void parse_param(const std::string& text, std::string& value) { value = text; }
void parse_param(const std::string& text, Duration& value) {
  value = parse_duration(text, Duration(0));
}
void parse_param(const std::string& text, Time& value) { value = parse_time(text); }

void refuse_duration(Duration unit) {
  throw Error(fmt::format("expected a multiple of {} that fits its type", duration_text(unit)));
}

void parse_param(const std::string& text, bool& value) {
  const std::string word = boost::to_lower_copy(text);
  value = word == "true" || word == "1";
  if (!value && word != "false" && word != "0") throw Error("expected true or false");
}

void parse_param(const std::string& text, double& value) {
  if (!read_number(text, value) || !std::isfinite(value))
    throw Error("expected a number, such as 2.5");
}

std::int64_t parse_integer(const std::string& text, std::int64_t least, std::uint64_t most) {
  if (std::uint64_t positive = 0; read_number(text, positive) && positive <= most) {
    return static_cast<std::int64_t>(positive);
  }
  if (std::int64_t negative = 0;
      read_number(text, negative) && negative <= 0 && negative >= least) {
    return negative;
  }
  throw Error(fmt::format("expected a whole number from {} to {}", least, most));
}

Param describe_param(const std::string& name, const std::string& otherwise) {
  return {name, "TEXT", fmt::format("\"{}\"", otherwise)};
}

Param describe_param(const std::string& name, bool otherwise) {
  return {name, "true|false", fmt::to_string(otherwise)};
}

Param describe_param(const std::string& name, double otherwise) {
  return {name, "NUMBER", fmt::to_string(otherwise)};
}

Param describe_param(const std::string& name, Duration otherwise) {
  return {name, "DURATION", duration_text(otherwise)};
}

Param describe_param(const std::string& name, Time otherwise) {
  return {name, "TIMESTAMP", fmt::to_string(otherwise.time_since_epoch().count())};
}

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
    if (function.make_reply) continue;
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
  const std::size_t index = plan_.add_function(
      name, {.name = fmt::format("drpc \"{}\"", name), .make = detail::maker<detail::Relay>()});
  return detail::stream_at<std::string>({&plan_, {plan_.functions[index].request}});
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
