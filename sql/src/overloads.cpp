#include "overloads.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <map>

#include "functions.hpp"

namespace tine::sql {
namespace {

using Words = std::vector<std::string>;

struct Overload {
  const Function* function;
  Words parameters;
  std::string result;
  bool takes_zone = false;
  bool takes_more = false;
};

Words words_in(std::string_view text) {
  Words words;
  return boost::split(words, text, boost::is_any_of(" "));
}

const std::multimap<std::string, Overload, std::less<>>& overloads() {
  static const auto kAll = [] {
    std::multimap<std::string, Overload, std::less<>> all;
    for (const auto family :
         {number_functions(), text_functions(), pattern_functions(), time_functions(),
          formatting_functions(), json_functions(), array_functions()}) {
      for (const Function& function : family) {
        Overload overload{&function, words_in(function.signature)};
        overload.result = overload.parameters.back();
        overload.parameters.resize(overload.parameters.size() - 2);
        overload.takes_zone = std::erase(overload.parameters, "zone") > 0;
        overload.takes_more = std::erase(overload.parameters, "...") > 0;
        for (const std::string& name : words_in(function.names)) {
          all.emplace(name, overload);
          if (name.starts_with("jsonb_")) all.emplace("json" + name.substr(5), overload);
        }
      }
    }
    return all;
  }();
  return kAll;
}

bool is_operator(std::string_view name) {
  return std::ispunct(static_cast<unsigned char>(name.front())) != 0;
}

Type type_written(std::string_view word, const Type& element) {
  if (word.ends_with("[]")) return array_of(type_written(word.substr(0, word.size() - 2), element));
  if (word == "whole") return {.kind = Kind::numeric, .scale = 0};
  if (word == "T" || word == "any") return element;
  return {word == "pattern" ? Kind::text : kind_named(word).value()};
}

/// How a call's arguments would fit one form.
struct Fit {
  int cost = 0;
  Type element;
  std::vector<Type> types;
};

/// As in PostgreSQL, what counts is how many arguments need no conversion, and then how many become
/// the preferred type of their family.
int cost_of(const Type& given, const Type& wanted, const Type& other_operand) {
  const bool is_preferred =
      wanted.kind == Kind::double_precision || wanted.kind == Kind::timestamptz;
  if (given.kind != Kind::unknown) return given.kind == wanted.kind ? 0 : is_preferred ? 100 : 110;
  if (wanted.kind == other_operand.kind) return 0;
  return wanted.kind == Kind::text ? 1 : is_preferred ? 2 : wanted.kind == Kind::interval ? 3 : 4;
}

std::optional<Fit> fit_of(const Overload& overload, const std::vector<Expr>& args, bool is_binary) {
  const Words& parameters = overload.parameters;
  if (args.size() < parameters.size() || (args.size() > parameters.size() && !overload.takes_more))
    return {};
  const auto parameter = [&](std::size_t at) -> const std::string& {
    return parameters[std::min(at, parameters.size() - 1)];
  };
  Fit fit;
  for (std::size_t at = 0; at < args.size(); ++at) {
    const Type& given = args[at].type;
    if (!parameter(at).starts_with('T') || given.kind == Kind::unknown) continue;
    if ((given.kind == Kind::array) != (parameter(at) == "T[]")) return {};
    const auto common =
        common_type(fit.element, given.kind == Kind::array ? given.element() : given);
    if (!common) return {};
    fit.element = *common;
  }
  const bool has_array =
      std::ranges::count(args, Kind::array, [](const Expr& arg) { return arg.type.kind; }) > 0;
  for (std::size_t at = 0; at < args.size(); ++at) {
    const Type& given = args[at].type;
    if (parameter(at).starts_with('T') && !has_array) return {};
    const Type& wanted = fit.types.emplace_back(
        parameter(at) == "any" ? given : type_written(parameter(at), fit.element));
    if (!is_promotable(given, wanted)) return {};
    fit.cost += cost_of(given, wanted, is_binary ? args[1 - at].type : Type());
  }
  return fit;
}

/// Finds a mistake in a constant pattern now, by a call whose other arguments are zero or empty.
void try_patterns(const Overload& overload, const Expr& call) {
  bool has_patterns = false;
  for (std::size_t at = 0; at < overload.parameters.size(); ++at) {
    if (overload.parameters[at] != "pattern") continue;
    if (!call.args[at].is_constant()) return;
    has_patterns = true;
  }
  if (!has_patterns) return;
  Arena arena;
  std::vector<Expr> samples = call.args;
  for (Expr& sample : samples) {
    if (sample.is_constant()) continue;
    const Kind kind = sample.type.kind;
    sample = constant(sample.type, kind == Kind::numeric    ? kept(Decimal(), arena)
                                   : kind == Kind::interval ? kept(Interval(), arena)
                                   : kind == Kind::text || kind == Kind::bytea ? text_value("")
                                                                               : whole_value(0));
  }
  applied(call.name, call.type, call.body, std::move(samples), call.is);
}

}  // namespace

std::optional<Expr> call_overload(const Typing& typing, std::string_view name,
                                  const std::vector<Expr>& args) {
  const Overload* best = nullptr;
  Fit best_fit;
  for (auto [one, end] = overloads().equal_range(name); one != end; ++one) {
    auto fit = fit_of(one->second, args, is_operator(name) && args.size() == 2);
    if (!fit || (best != nullptr && fit->cost >= best_fit.cost)) continue;
    best = &one->second;
    best_fit = std::move(*fit);
  }
  if (best == nullptr) return std::nullopt;
  std::vector<Expr> converted;
  for (const Expr& arg : args) {
    const Type& wanted = best_fit.types[converted.size()];
    // One that has the right kind keeps what its type knows of it.
    const bool stays = arg.type.kind == wanted.kind && wanted.parts.empty();
    converted.push_back(stays ? typing.settled(arg) : typing.cast(arg, wanted));
  }
  if (best->takes_zone) converted.push_back(text_constant(typing.zone));
  const Function& function = *best->function;
  Type result = type_written(best->result, best_fit.element);
  if (function.refine != nullptr) function.refine(converted, result);
  Expr call = applied(std::string(name), result, function.body, std::move(converted), function.is);
  if (!call.is_constant()) try_patterns(*best, call);
  return call;
}

void refuse_call(std::string_view name, const std::vector<Expr>& args) {
  Words given;
  for (const Expr& arg : args) given.push_back(name_of(arg.type));
  if (is_operator(name) && !given.empty()) {
    throw Error(fmt::format("there is no operator {}{} {}",
                            given.size() > 1 ? given.front() + " " : "", name, given.back()));
  }
  Words forms;
  for (auto [one, end] = overloads().equal_range(name); one != end; ++one) {
    Words shown;
    for (const std::string& word : one->second.parameters) {
      shown.push_back(word == "T[]"   ? "array"
                      : word == "T"   ? "element"
                      : word == "any" ? word
                                      : name_of(type_written(word, {})));
    }
    forms.push_back(
        fmt::format("({}{})", fmt::join(shown, ", "), one->second.takes_more ? ", ..." : ""));
  }
  if (forms.empty()) throw Error(fmt::format("there is no function \"{}\"", name));
  throw Error(fmt::format("{} does not take ({}); it takes {}", name, fmt::join(given, ", "),
                          fmt::join(forms, " or ")));
}

std::vector<std::string> function_names() {
  Words names{"mod", "date"};
  for (const auto& [name, overload] : overloads()) {
    if (!is_operator(name) && !name.starts_with("tine.") && name != names.back())
      names.push_back(name);
  }
  return names;
}

bool gives_rows(std::string_view function) {
  return function == "unnest" || function == "generate_series" || function.ends_with("_to_table") ||
         (function.starts_with("json") &&
          std::ranges::any_of(std::array{"_elements", "_each", "_keys"}, [&](const char* part) {
            return function.find(part) != std::string_view::npos;
          }));
}

}  // namespace tine::sql
