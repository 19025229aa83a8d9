#include "state_input.hpp"

#include <fmt/core.h>

#include "accumulation.hpp"
#include "tine/detail/change_kernels.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::sql {
namespace {

/// The type that its JSON is read as.
Type type_for(const Schema& schema) {
  const std::string& note = schema.codec;
  switch (schema.kind) {
    case ValueKind::optional:
      return type_for(schema.children.front());
    case ValueKind::boolean:
      return {Kind::boolean};
    case ValueKind::integer:
      return {Kind::bigint};
    case ValueKind::unsigned_integer:
      return {.kind = Kind::numeric, .scale = 0};
    case ValueKind::decimal: {
      Type type{Kind::numeric};
      if (int scale = 0; note.starts_with(kScaleNote) &&
                         parse_number(std::string_view(note).substr(kScaleNote.size()), scale))
        type.scale = scale;
      return type;
    }
    case ValueKind::real:
      return {note == kFloatNote ? Kind::real : Kind::double_precision};
    case ValueKind::text:
    case ValueKind::enumeration:
      return {note == kJsonNote       ? Kind::jsonb
              : note == kIntervalNote ? Kind::interval
                                      : Kind::text};
    case ValueKind::opaque:
    case ValueKind::binary:
      return {Kind::bytea};
    case ValueKind::time:
    case ValueKind::timestamp:
      return {note == kLocalNote ? Kind::timestamp : Kind::timestamptz};
    case ValueKind::date:
      return {Kind::date};
    case ValueKind::duration:
      return {Kind::interval};
    case ValueKind::fine_duration:
      return note == kTimeOfDayNote ? Type{Kind::time}
                                    : Type{.kind = Kind::interval, .length = kCountsMicroseconds};
    case ValueKind::list:
      if (const Type element = type_for(schema.children.front()); element.kind != Kind::array)
        return array_of(element);
      break;
    case ValueKind::tuple:
    case ValueKind::structure: {
      Type record{Kind::record};
      for (const Schema& child : schema.children)
        record.parts.push_back(
            named(type_for(child),
                  child.field.empty() ? fmt::format("f{}", record.parts.size() + 1) : child.field));
      return record;
    }
    default:
      break;
  }
  return {Kind::jsonb};
}

/// Without the note that only the reader needs.
Type shown_type(Type type) {
  if (type.kind == Kind::interval) type.length.reset();
  for (Type& part : type.parts) part = shown_type(part);
  return type;
}

/// Gives the state's rows when the batch starts.
class StateScan final : public Implementing<StateScan, Transforming> {
 public:
  /// For each column: 0 if it is of the key and 1 if of the value, and its field if that has some.
  using Places = std::vector<std::pair<std::size_t, std::optional<std::size_t>>>;

  StateScan(const StateReader& states, const StateSpec& spec, const Type& row, Places places,
            std::string prefix)
      : states_(states),
        spec_(spec),
        reader_(row, {.zone = "UTC"}, {}, JsonParser::Writer::tine),
        places_(std::move(places)),
        prefix_(std::move(prefix)) {}

  ItemType output() const override { return item_type<Row>(); }

  void transform(Walk& walk, Output& out) override {
    constexpr std::size_t kMostHeldBytes = std::size_t{256} << 10;
    states_.scan(spec_.name, prefix_, [&](std::string_view json) {
      std::array<Value, 2> halves;
      reader_.read_fields(json, halves.data(), arena_);
      Value* const values = arena_.make<Value>(places_.size());
      for (Value* next = values; const auto& [half, field] : places_)
        *next++ = field && !halves[half].is_null ? halves[half].first[*field] : halves[half];
      out.add<Row>(Row{values, spec_.value.codec == kCopiesNote ? halves[1].first[0].whole : 1},
                   &kNoOrigin);
      if (arena_.bytes() < kMostHeldBytes) return;
      out.flush();
      arena_.reset();
    });
    walk.at = walk.chunk.size;
  }

 private:
  const StateReader& states_;
  const StateSpec& spec_;
  JsonValueReader reader_;
  Places places_;
  std::string prefix_;
  Arena arena_;
};

class StateInput final : public Input {
 public:
  StateInput(Plan& plan, Columns& all, const StateReader& states, const StateSpec& spec)
      : plan_(plan), all_(all), states_(states), spec_(spec) {
    name = spec.name;
    for (const std::size_t half : {0, 1}) {
      const Schema& schema = half == 0 ? spec.key : spec.value;
      const std::string whole = half == 0 ? "key" : "value";
      const Type& type = row_.parts.emplace_back(named(type_for(schema), whole));
      if (schema.kind == ValueKind::structure) {
        for (std::size_t at = 0; at < type.parts.size() && schema.codec != kCopiesNote; ++at)
          add(type.parts[at], half, at);
      } else if (schema.kind != ValueKind::nothing) {
        add(type, half, std::nullopt);
      }
      if (half == 0) key_ = ids_of(columns);
    }
  }

  Flow read(const ColumnSet& /*needed*/, std::span<const Expr> filters) override {
    const PlanPoint start = add_start(
        plan_, {.what = "start", .name = fmt::format("query/(scan {})", plan_.nodes.size())});
    Flow flow{add_transform(start, {.what = "scan", .name = name},
                            new StateScan(states_, spec_, row_, places_, key_prefix_in(filters))),
              {},
              ids_of(columns)};
    if (spec_.value.codec != kCopiesNote) flow.keys = {set_of(key_)};
    return flow;
  }

 private:
  void add(const Type& type, std::size_t half, std::optional<std::size_t> field) {
    const bool is_taken = std::ranges::count(columns, type.field, &NamedColumn::name) > 0;
    // The rows of a mirror have its key's columns too.
    if (is_taken && spec_.kind == "mirror") return;
    columns.push_back(
        {(is_taken ? "value_" : "") + type.field, all_.add(shown_type(type), type.field)});
    places_.emplace_back(half, field);
  }

  /// What the keys of all the rows that are wanted begin with, as far as the conditions tell.
  std::string key_prefix_in(std::span<const Expr> filters) const {
    const bool has_fields = spec_.key.kind == ValueKind::structure;
    std::string prefix;
    for (std::size_t at = 0; at < key_.size(); ++at) {
      const Schema& field = has_fields ? spec_.key.children[at] : spec_.key;
      const bool may_lack = field.kind == ValueKind::optional;
      const Schema& bare = may_lack ? field.children.front() : field;
      const auto equality = std::ranges::find_if(filters, [&](const Expr& filter) {
        return filter.calls("=") && filter.args[0] == all_.ref(key_[at]) &&
               filter.args[1].is_constant() && !filter.args[1].value.is_null;
      });
      if (equality == filters.end() ||
          (bare.kind != ValueKind::text && bare.kind != ValueKind::integer) || !bare.codec.empty())
        break;
      std::string key;
      write_key(all_.type(key_[at]), equality->args[1].value, key, at + 1 == key_.size());
      prefix += key.substr(may_lack ? 0 : 1);
    }
    return prefix;
  }

  Plan& plan_;
  Columns& all_;
  const StateReader& states_;
  const StateSpec& spec_;
  Type row_{Kind::record};
  StateScan::Places places_;
  ColumnList key_;
};

}  // namespace

std::shared_ptr<Input> state_input(Plan& plan, Columns& columns, const StateReader& states,
                                   const StateSpec& spec) {
  return std::make_shared<StateInput>(plan, columns, states, spec);
}

}  // namespace tine::sql
