#include "plan_text.hpp"

#include <fmt/format.h>

#include <map>

namespace tine::detail {
namespace {

/// The nodes of one stage of the streams, or of one query function.
struct Section {
  std::string title;
  std::vector<std::size_t> nodes;
};

std::vector<Section> sections(const Plan& plan) {
  std::map<std::pair<bool, std::size_t>, Section> ordered;
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    const PlanNode& node = plan.nodes[id];
    Section& section = ordered[{node.function.has_value(), node.function.value_or(node.stage)}];
    section.title = node.function ? "function " + plan.functions[*node.function].name
                                  : fmt::format("stage {}", node.stage);
    section.nodes.push_back(id);
  }
  std::vector<Section> all;
  for (auto& [place, section] : ordered) all.push_back(std::move(section));
  return all;
}

std::string inputs_of(const PlanNode& node) {
  std::vector<std::string> inputs;
  for (const Outlet input : node.inputs) {
    inputs.push_back(input.output == 0 ? std::to_string(input.node)
                                       : fmt::format("{}.{}", input.node, input.output));
  }
  std::string text;
  if (!inputs.empty())
    text = fmt::format("  {} {}", node.shuffles ? "<=" : "<-", fmt::join(inputs, ", "));
  if (node.after) text += fmt::format("  reads {}", *node.after);
  if (node.parallelism != 0) text += fmt::format("  parallelism {}", node.parallelism);
  return text;
}

/// As a DOT label, in which both a backslash and an entity would mean something.
std::string quoted_label(std::string_view text) {
  std::string label = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') label += '\\';
    label += letter == '&' ? "&amp;" : letter == '\n' ? "\\n" : std::string(1, letter);
  }
  return label + '"';
}

}  // namespace

std::string plan_text(const Plan& plan) {
  std::string text = fmt::format("job {}\n", plan.job);
  for (const Section& section : sections(plan)) {
    text += fmt::format("\n{}\n", section.title);
    for (const std::size_t id : section.nodes) {
      text += fmt::format("{:>4}  {}{}\n", id, plan.nodes[id].name, inputs_of(plan.nodes[id]));
    }
  }
  if (!plan.states.empty()) text += "\nstates\n";
  for (const PlanState& state : plan.states) {
    const StateSpec& spec = state.spec;
    if (spec.follows_owner()) continue;
    text += fmt::format("  {}: {}{}{}, {} -> {}{}\n", spec.name, spec.kind,
                        spec.definition.empty() ? "" : " ", spec.definition, to_string(spec.key),
                        to_string(spec.value), spec.internal ? " (internal)" : "");
    if (!state.growth.empty()) text += fmt::format("    grows without bound: {}\n", state.growth);
  }
  return text + "\n<- takes input on the same thread, and <= through a shuffle\n";
}

std::string plan_dot(const Plan& plan) {
  std::string text = fmt::format(
      "digraph job {{\n  label={};\n  labelloc=t;\n  node [shape=box];\n", quoted_label(plan.job));
  for (const Section& section : sections(plan)) {
    text += fmt::format("  subgraph cluster_{} {{\n    label={};\n", section.nodes.front(),
                        quoted_label(section.title));
    for (const std::size_t id : section.nodes) {
      text += fmt::format("    n{} [label={}];\n", id, quoted_label(plan.nodes[id].name));
    }
    text += "  }\n";
  }
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    const PlanNode& node = plan.nodes[id];
    for (const Outlet input : node.inputs) {
      text += fmt::format("  n{} -> n{}{};\n", input.node, id,
                          node.shuffles ? " [label=shuffle, style=bold]" : "");
    }
    if (node.after)
      text += fmt::format("  n{} -> n{} [label=state, style=dashed];\n", *node.after, id);
  }
  return text + "}\n";
}

}  // namespace tine::detail
