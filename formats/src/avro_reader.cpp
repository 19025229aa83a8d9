#include "avro_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "tine/detail/in_quotes.hpp"
#include "tine/error.hpp"

namespace tine::detail {

struct AvroReader::Step {
  enum class Op { scalar, constant, wrap, branch, record, items, refuse };

  struct Child {
    /// Null for a field that is skipped.
    const Step* step;
    /// Is written first.
    std::string before;
    /// A field's index in the shape.
    std::size_t target = 0;
  };

  const AvroType& type;
  const Shape& shape;
  Op op = Op::scalar;
  std::vector<Child> children;
  /// A constant, the defaults that end a record, or the cause of a refusal.
  std::string text;
  /// The writer has a record's fields in the order of the shape.
  bool is_in_order = true;
};

namespace {

using AvroStep = AvroReader::Step;
using AvroKind = AvroType::Kind;

/// An Error that has the path of its field so far.
struct FieldError : Error {
  FieldError(const std::string& cause, std::string inner) : Error(cause), path(std::move(inner)) {}
  std::string path;
};

std::string_view short_name(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// The kind that a value of this type is, if it is left as it is.
ValueKind natural_kind(const AvroType& type) {
  using enum ValueKind;
  using Logical = AvroType::Logical;
  if (type.logical != Logical::none) {
    return type.logical == Logical::uuid       ? text
           : type.logical == Logical::duration ? duration
                                               : decimal;
  }
  const bool is_fine = type.counting.per_second > 1000;
  if (type.kind == AvroKind::int32 || type.kind == AvroKind::int64) {
    return std::array{integer, date, is_fine ? timestamp : time, is_fine ? fine_duration : duration}
        .at(static_cast<std::size_t>(type.counting.what));
  }
  return std::array{nothing, boolean,   integer,     integer, real, real,  binary,
                    text,    structure, enumeration, list,    map,  binary}
      .at(static_cast<std::size_t>(type.kind));
}

bool has_field(const AvroType& record, const ShapePart& field) {
  return std::ranges::any_of(record.parts,
                             [&](const auto& own) { return fit_of_name(field, own.name) > 0; });
}

/// How well an alternative of a variant suits a type. 0 if it cannot take it.
int suitability(const AvroType& type, const Shape& shape) {
  using enum ValueKind;
  const ValueKind kind = natural_kind(type);
  if (kind == structure && shape.kind == structure) {
    if (short_name(type.name) == short_name(shape.name)) return 4;
    return std::ranges::all_of(
               shape.parts,
               [&](const ShapePart& field) { return field.initial || has_field(type, field); })
               ? 2
               : 0;
  }
  if (kind == shape.kind) {
    const bool is_alike = kind == enumeration ? short_name(type.name) == short_name(shape.name)
                          : kind == real
                              ? shape.is_float == (type.kind == AvroKind::float32)
                              : (shape.most >> 32 == 0) == (type.kind == AvroKind::int32);
    return is_alike ? 4 : 3;
  }
  const auto among = [&](std::initializer_list<ValueKind> kinds) {
    return std::ranges::count(kinds, kind) > 0 && std::ranges::count(kinds, shape.kind) > 0;
  };
  if (among({integer, unsigned_integer}) || among({time, timestamp}) ||
      among({duration, fine_duration}) || among({structure, tuple}) || among({text, enumeration}) ||
      among({binary, opaque})) {
    return 2;
  }
  return among({text, binary}) || (kind == integer && (shape.kind == real || shape.kind == decimal))
             ? 1
             : 0;
}

void fill_from_bytes(const AvroType& type, const Shape& shape, std::string_view bytes,
                     std::string& out) {
  using enum AvroType::Logical;
  if (type.logical == none || shape.kind == ValueKind::binary) return fill_bytes(shape, bytes, out);
  if (type.logical == decimal) return fill_decimal(shape, decimal_of(bytes, type.scale), out);
  AvroInput in(bytes);
  if (type.logical == uuid) return fill_text(shape, to_string(in.raw<boost::uuids::uuid>()), out);
  if (type.logical == big_decimal) {
    const std::string_view units = in.sized();
    return fill_decimal(shape, decimal_of(units, in.whole()), out);
  }
  const auto [months, days, millis] = in.raw<std::array<std::uint32_t, 3>>();
  if (months != 0)
    throw Error("a duration with months has no fixed length; read it into a tine::Bytes");
  fill_whole(shape, days * std::int64_t{86'400'000} + millis, {Counting::What::span, 1000}, out);
}

void read_scalar(const AvroType& type, const Shape& shape, AvroInput& in, std::string& out) {
  switch (type.kind) {
    case AvroKind::boolean: {
      const auto byte = in.raw<std::uint8_t>();
      if (byte > 1) AvroInput::damaged("a boolean is neither 0 nor 1");
      return fill_boolean(shape, byte != 0, out);
    }
    case AvroKind::int32:
    case AvroKind::int64:
      return fill_whole(shape, in.whole(), type.counting, out);
    case AvroKind::float32:
      return fill_real(shape, in.raw<float>(), out);
    case AvroKind::float64:
      return fill_real(shape, in.raw<double>(), out);
    case AvroKind::string:
      return fill_text(shape, in.sized(), out);
    case AvroKind::enumeration:
      return fill_text(shape, type.symbols[in.index(type.symbols.size())], out);
    case AvroKind::record: {
      const std::int64_t scale = in.whole();
      return fill_decimal(shape, decimal_of(in.sized(), scale), out);
    }
    default:
      return fill_from_bytes(type, shape,
                             type.kind == AvroKind::fixed ? in.take(type.size) : in.sized(), out);
  }
}

void run_step(const AvroStep& step, AvroInput& in, std::string& out);

void read_record(const AvroStep& step, AvroInput& in, std::string& out) {
  const AvroInput::Level level(in, step.type);
  const std::size_t start = out.size();
  // By the shape's field, where it is in `out`.
  boost::container::small_vector<std::pair<std::size_t, std::size_t>, 16> places;
  if (!step.is_in_order) places.resize(step.shape.parts.size(), {std::string::npos, 0});
  std::size_t at = 0;
  try {
    for (; at < step.children.size(); ++at) {
      const AvroStep::Child& field = step.children[at];
      if (field.step == nullptr) {
        in.skip(*step.type.parts[at].type);
        continue;
      }
      if (!field.before.empty()) out += field.before;
      const std::size_t from = out.size();
      run_step(*field.step, in, out);
      if (!step.is_in_order) places[field.target] = {from - start, out.size() - from};
    }
  } catch (const FieldError& inner) {
    throw FieldError(inner.what(), step.type.parts[at].name + "." + inner.path);
  } catch (const Error& error) {
    throw FieldError(error.what(), step.type.parts[at].name);
  }
  if (step.is_in_order) {
    if (!step.text.empty()) out += step.text;
    return;
  }
  const std::size_t unordered = out.size() - start;
  for (std::size_t target = 0; target < places.size(); ++target) {
    const auto [from, size] = places[target];
    from == std::string::npos ? out.append(*step.shape.parts[target].initial)
                              : out.append(out, start + from, size);
  }
  out.erase(start, unordered);
}

void read_items(const AvroStep& step, AvroInput& in, std::string& out) {
  const AvroInput::Level level(in, step.type);
  PendingCount count(out);
  std::uint64_t total = 0;
  while (std::uint64_t left = in.block(step.type)) {
    for (total += left; left > 0; --left) {
      if (step.type.kind == AvroKind::map)
        fill_map_key(*step.shape.parts.front().shape, in.sized(), out);
      run_step(*step.children.front().step, in, out);
    }
  }
  count.set(total);
}

void run_step(const AvroStep& step, AvroInput& in, std::string& out) {
  using enum AvroStep::Op;
  switch (step.op) {
    case scalar:
      return read_scalar(step.type, step.shape, in, out);
    case record:
      return read_record(step, in, out);
    case items:
      return read_items(step, in, out);
    case constant:
      out += step.text;
      return;
    case wrap:
    case branch: {
      const AvroStep::Child& child =
          step.children[step.op == wrap ? 0 : in.index(step.children.size())];
      out += child.before;
      if (child.step != nullptr) run_step(*child.step, in, out);
      return;
    }
    case refuse:
      throw Error(step.text);
  }
}

void refuse_type(AvroStep& step) {
  const bool is_null = step.type.kind == AvroKind::null;
  step.op = AvroStep::Op::refuse;
  step.text =
      fmt::format("expected {}, found {}{}{}", type_text(step.shape), is_null ? "" : "an Avro ",
                  AvroType::kNames.at(static_cast<std::size_t>(step.type.kind)),
                  is_null ? "; make the member a std::optional" : "");
}

}  // namespace

AvroReader::AvroReader(std::shared_ptr<const AvroType> writer, const Shape& reader)
    : writer_(std::move(writer)), root_(&plan(*writer_, reader)) {}

AvroReader::~AvroReader() = default;

const AvroStep& AvroReader::plan(const AvroType& type, const Shape& shape) {
  using enum ValueKind;
  // The shape may hold itself, so only this bounds the depth.
  constexpr std::size_t kMostSteps = 10'000;
  std::unique_ptr<Step>& known = steps_[{&type, &shape}];
  if (known) return *known;
  if (steps_.size() > kMostSteps)
    throw Error("the Avro schema has more than 10,000 parts that the job reads");
  Step& step = *(known = std::make_unique<Step>(Step{type, shape}));
  const bool is_null = type.kind == AvroKind::null;
  if (type.kind == AvroKind::choice) {
    plan_union(step);
  } else if (is_null && (shape.kind == optional || shape.kind == nothing)) {
    step.op = Step::Op::constant;
    if (shape.kind == optional) step.text = encoded(false);
  } else if (shape.kind == optional) {
    step.op = Step::Op::wrap;
    step.children = {{&plan(type, *shape.parts.front().shape), encoded(true)}};
  } else if (shape.kind == choice) {
    plan_choice(step);
  } else if (type.kind == AvroKind::record && (shape.kind == structure || shape.kind == tuple)) {
    plan_record(step);
  } else if (type.kind == AvroKind::array || type.kind == AvroKind::map) {
    plan_items(step);
  } else if (is_null ||
             (type.kind == AvroKind::record && type.logical == AvroType::Logical::none)) {
    refuse_type(step);
  }
  return step;
}

void AvroReader::plan_union(Step& step) {
  const auto& branches = step.type.parts;
  const auto has = [&](AvroKind kind) {
    return std::ranges::any_of(branches, [&](const auto& one) { return one.type->kind == kind; });
  };
  // A struct cannot hold an optional of itself, so a list of at most one stands for that.
  const bool is_link = step.shape.kind == ValueKind::list && branches.size() == 2 &&
                       has(AvroKind::null) && has(AvroKind::record);
  step.op = Step::Op::branch;
  for (const AvroType::Part& branch : branches) {
    const bool is_null = branch.type->kind == AvroKind::null;
    step.children.push_back(
        is_link
            ? Step::Child{is_null ? nullptr : &plan(*branch.type, *step.shape.parts.front().shape),
                          encoded(!is_null)}
            : Step::Child{&plan(*branch.type, step.shape)});
  }
}

void AvroReader::plan_choice(Step& step) {
  const auto suits = [&](const ShapePart& one) { return suitability(step.type, *one.shape); };
  const auto best = std::ranges::max_element(step.shape.parts, {}, suits);
  if (suits(*best) == 0) return refuse_type(step);
  step.op = Step::Op::wrap;
  step.children = {{&plan(step.type, *best->shape),
                    encoded(static_cast<std::uint64_t>(best - step.shape.parts.begin()))}};
}

void AvroReader::plan_record(Step& step) {
  const auto& written = step.type.parts;
  const auto& wanted = step.shape.parts;
  const bool is_tuple = step.shape.kind == ValueKind::tuple;
  if (is_tuple && written.size() != wanted.size()) return refuse_type(step);
  step.op = Step::Op::record;
  step.children.resize(written.size());
  std::vector<std::optional<std::size_t>> sources(wanted.size());
  for (int fit = 3; fit > 0; --fit) {
    for (std::size_t target = 0; target < wanted.size(); ++target) {
      for (std::size_t at = 0; at < written.size() && !sources[target]; ++at) {
        const bool fits =
            is_tuple ? at == target : fit_of_name(wanted[target], written[at].name) == fit;
        if (!fits || step.children[at].step != nullptr) continue;
        sources[target] = at;
        step.children[at] = {&plan(*written[at].type, *wanted[target].shape), {}, target};
      }
    }
  }
  for (std::size_t at = 0; step.shape.is_closed && at < written.size(); ++at) {
    if (step.children[at].step != nullptr) continue;
    step.op = Step::Op::refuse;
    step.text = "it also has the field " + written[at].name;
    return;
  }
  std::size_t next = 0;
  for (std::size_t target = 0; target < wanted.size(); ++target) {
    if (sources[target]) {
      step.is_in_order &= *sources[target] >= next;
      next = *sources[target];
      step.children[next].before = std::exchange(step.text, {});
    } else if (wanted[target].initial) {
      step.text += *wanted[target].initial;
    } else {
      step.op = Step::Op::refuse;
      step.text = fmt::format("in the writer's record {}, {}", step.type.name,
                              step.type.name.ends_with(".Envelope") ? std::string(mirror_advice())
                                                                    : missing_text(wanted[target]));
      return;
    }
  }
  if (!wanted.empty() &&
      std::ranges::count(sources, std::optional<std::size_t>()) == std::ssize(sources) &&
      !written.empty()) {
    step.op = Step::Op::refuse;
    step.text = fmt::format("the writer's record {} has none of the fields of {}", step.type.name,
                            step.shape.name);
  }
}

void AvroReader::plan_items(Step& step) {
  const Shape& shape = step.shape;
  const bool is_map = step.type.kind == AvroKind::map;
  if (shape.kind != ValueKind::map && (is_map || shape.kind != ValueKind::list))
    return refuse_type(step);
  // A map whose keys are not text is an array of records.
  const Shape& item =
      shape.kind == ValueKind::map && !is_map
          ? entries_.emplace_back(Shape{.kind = ValueKind::tuple, .parts = shape.parts})
          : *shape.parts.back().shape;
  step.op = Step::Op::items;
  step.children = {{&plan(*step.type.parts.front().type, item)}};
}

void AvroReader::read(std::string_view bytes, std::string& out) const {
  AvroInput in(bytes);
  try {
    run_step(*root_, in, out);
  } catch (const FieldError& error) {
    throw Error(fmt::format("Avro field {}: {}", in_quotes(error.path), error.what()));
  }
  if (in.left() > 0) AvroInput::damaged(fmt::format("{} bytes follow the value", in.left()));
}

}  // namespace tine::detail
