#include "tine/detail/conversion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "tine/detail/schema_walk.hpp"
#include "tine/error.hpp"

namespace tine::detail {

struct Conversion::Step {
  enum class Kind {
    copy,
    /// Writes `initial`, and reads nothing.
    insert,
    /// An optional, list or map: applies all of `children` to each element.
    repeat,
    /// A variant: applies the child of the type that it holds.
    choose,
    /// Splits a value of `from` into its fields, and writes each of `children` from its `source`.
    fields,
    /// The first child makes the function's parameter. The second reads its result, followed by
    /// the value as it was.
    function,
  };

  Kind kind = Kind::copy;
  Schema from;
  std::vector<Step> children;
  std::size_t source = 0;
  std::string initial;
  std::function<void(std::string_view, std::string&)> call;
};

namespace {

using enum Schema::Kind;
using Step = Conversion::Step;

std::string type_of(const Schema& schema) {
  return schema.kind == integer && !schema.codec.empty() ? "a " + schema.codec : to_string(schema);
}

[[noreturn]] void refuse(const std::string& place, const std::string& how) {
  throw Error(place.empty() ? "it " + how : fmt::format("the field {} {}", place, how));
}

std::string within(const std::string& place, const std::string& field) {
  return place.empty() || field.empty() ? place + field : place + "." + field;
}

/// An enumerator may be added or renamed, but a stored number must keep its meaning.
void check_enumerators(const Schema& from, const Schema& to, const std::string& place) {
  using Named = std::pair<std::string, std::int64_t>;
  for (const auto& [name, number] : from.enumerators) {
    const auto now = std::ranges::find(to.enumerators, name, &Named::first);
    if (now != to.enumerators.end() && now->second != number) {
      refuse(place, fmt::format("had the enumerator {} as {}, which is now {}", name, number,
                                now->second));
    }
    if (!to.enumerators.empty() &&
        std::ranges::count(to.enumerators, number, &Named::second) == 0) {
      refuse(place, fmt::format("has lost the enumerator {}", name));
    }
  }
}

/// A pair is as good as a struct of `first` and `second`, which can gain fields.
bool is_pair_made_struct(const Schema& from, const Schema& to) {
  const auto has = [&](const char* name) {
    return std::ranges::count(to.children, name, &Schema::field) > 0;
  };
  return from.kind == tuple && from.children.size() == 2 && has("first") && has("second");
}

class Planner {
 public:
  explicit Planner(ConversionRules rules, bool inserts = true) : rules_(rules), inserts_(inserts) {}

  Step plan(const Schema& from, const Schema& to, const std::string& place, bool whole) const {
    const bool is_named = from.kind == structure || from.kind == opaque;
    for (std::size_t at = 0; at < rules_.functions.size(); ++at) {
      if (!whole && !is_named && !has_changed_here(from, to)) break;
      if (auto step = through(rules_.functions[at], from, to, place)) {
        (*rules_.used)[at] = true;
        return std::move(*step);
      }
    }
    if (is_pair_made_struct(from, to)) {
      Schema named = from;
      named.kind = structure;
      named.children[0].field = "first";
      named.children[1].field = "second";
      return by_name(named, to, place, 0);
    }
    if (from.kind != to.kind || from.codec != to.codec ||
        (from.kind != structure && from.children.size() != to.children.size())) {
      refuse(place, fmt::format("was {} and is now {}", type_of(from), type_of(to)));
    }
    check_enumerators(from, to, place);
    if (from.kind == structure) return by_name(from, to, place, 0);

    Step step{from.kind == tuple    ? Step::Kind::fields
              : from.kind == choice ? Step::Kind::choose
                                    : Step::Kind::repeat,
              from};
    for (std::size_t at = 0; at < from.children.size(); ++at) {
      step.children.push_back(plan(from.children[at], to.children[at], place, false));
      step.children.back().source = at;
    }
    return simplified(std::move(step));
  }

 private:
  static bool has_changed_here(const Schema& from, const Schema& to) {
    return !value_misfit(from, to).empty();
  }

  static Step simplified(Step step) {
    bool same = step.children.size() == step.from.children.size();
    for (std::size_t at = 0; same && at < step.children.size(); ++at) {
      same = step.children[at].kind == Step::Kind::copy && step.children[at].source == at;
    }
    return same ? Step{Step::Kind::copy, std::move(step.from)} : std::move(step);
  }

  /// The first `made` fields of `from` are a function's result, and go through no other.
  Step by_name(const Schema& from, const Schema& to, const std::string& place,
               std::size_t made) const {
    for (const Schema& field : from.children) {
      if (!rules_.discards && std::ranges::count(to.children, field.field, &Schema::field) == 0) {
        refuse(within(place, field.field), "is gone");
      }
    }
    Step step{Step::Kind::fields, from};
    for (const Schema& field : to.children) {
      const std::string inner = within(place, field.field);
      const auto was = std::ranges::find(from.children, field.field, &Schema::field);
      if (was == from.children.end()) {
        if (!inserts_) refuse(inner, "is not stored");
        step.children.push_back({.kind = Step::Kind::insert, .initial = field.initial});
        continue;
      }
      const auto source = static_cast<std::size_t>(was - from.children.begin());
      step.children.push_back(
          (source < made ? Planner({}) : *this).plan(*was, field, inner, false));
      step.children.back().source = source;
    }
    return simplified(std::move(step));
  }

  std::optional<Step> through(const ValueFunction& function, const Schema& from, const Schema& to,
                              const std::string& place) const {
    Step step{.kind = Step::Kind::function, .from = from, .call = function.call};
    try {
      step.children = {Planner({.discards = true}, false).plan(from, function.from, place, false),
                       Planner({}).plan(function.to, to, place, false)};
    } catch (const Error&) {
      return std::nullopt;
    }
    if (from.kind == structure && to.kind == structure) {
      Schema both = function.to;
      both.children.insert(both.children.end(), from.children.begin(), from.children.end());
      step.children.back() = by_name(both, to, place, function.to.children.size());
    }
    return step;
  }

  ConversionRules rules_;
  bool inserts_;
};

void run(const Step& step, ByteReader& in, std::string& out) {
  switch (step.kind) {
    case Step::Kind::copy:
      out += take_value(step.from, in);
      return;
    case Step::Kind::insert:
      out += step.initial;
      return;
    case Step::Kind::repeat: {
      std::uint64_t left = read_count(step.from, in);
      for (put_varint(out, left); left > 0; --left) {
        for (const Step& child : step.children) run(child, in, out);
      }
      return;
    }
    case Step::Kind::choose: {
      const std::size_t index = read_choice(in, step.children.size());
      put_varint(out, index);
      return run(step.children[index], in, out);
    }
    case Step::Kind::fields: {
      boost::container::small_vector<std::string_view, 16> fields;
      for (const Schema& field : step.from.children) fields.push_back(take_value(field, in));
      for (const Step& child : step.children) {
        ByteReader field(child.kind == Step::Kind::insert ? "" : fields[child.source]);
        run(child, field, out);
      }
      return;
    }
    case Step::Kind::function: {
      const std::string_view stored = take_value(step.from, in);
      std::string parameter;
      ByteReader old(stored);
      run(step.children.front(), old, parameter);
      std::string result;
      step.call(parameter, result);
      ByteReader made(result.append(stored));
      run(step.children.back(), made, out);
    }
  }
}

}  // namespace

Conversion::Conversion(const Schema& from, const Schema& to, const ConversionRules& rules)
    : root_(std::make_shared<const Step>(Planner(rules).plan(from, to, "", true))) {}

void Conversion::apply(ByteReader& in, std::string& out) const { run(*root_, in, out); }

std::string value_misfit(const Schema& from, const Schema& to) {
  try {
    Planner({}).plan(from, to, "", true);
    return {};
  } catch (const Error& misfit) {
    return misfit.what();
  }
}

std::string key_misfit(const Schema& from, const Schema& to) {
  if (to_string(from) == to_string(to)) return value_misfit(from, to);
  return fmt::format("it was {} and is now {}", to_string(from), to_string(to));
}

}  // namespace tine::detail
