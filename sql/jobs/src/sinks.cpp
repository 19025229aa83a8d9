#include "sinks.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "row_formats.hpp"
#include "tine/detail/avro_codec.hpp"
#include "tine/detail/bad_row.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/detail/registration.hpp"
#include "tine/sql/planner.hpp"
#include "tine/sql/row_json.hpp"
#include "with_options.hpp"

namespace tine::sql {
namespace {

/// In the order of the names that WITH gives them.
enum class SinkFormatKind { json, avro, text, bytes };

/// What every copy of a sink's encoder shares.
struct SinkLayout {
  SinkFormatKind format = SinkFormatKind::json;
  Selection value;
  std::optional<Selection> key;
  std::optional<std::size_t> topic;
  /// A row that goes is a tombstone.
  bool updates = false;
  std::shared_ptr<const Shape> shape;
  /// The destination has columns, so even a key of one says which.
  bool names_key = false;
};

class RowEncoder final : public Implementing<RowEncoder, Encoding> {
 public:
  RowEncoder(std::shared_ptr<SinkLayout> layout, const Registered& how)
      : layout_(std::move(layout)), value_(layout_->value.types, layout_->value.slots) {
    if (layout_->key) key_.emplace(layout_->key->types, layout_->key->slots);
    if (layout_->shape)
      registration_.emplace(avro_schema_of(*layout_->shape, how.name), how.subject);
  }

  void connect(const SinkBinding& binding) const override {
    if (layout_->updates && !binding.takes_deletes) {
      throw Error(
          "the query updates and deletes its rows, but this address can only append. Give it a "
          "Kafka topic, or PostgreSQL "
          "with mode=upsert; or make it a MATERIALIZED VIEW, and read that with `tine query`");
    }
    layout_->names_key = !binding.takes_bytes;
    if (registration_) registration_->connect(binding);
  }

  void list_fields(PlanSink& sink) const override {
    for (const Type& type : layout_->value.types) {
      const bool is_bytes = (type.kind == Kind::array ? type.element() : type).kind == Kind::bytea;
      const bool is_key = layout_->updates && std::ranges::count(layout_->key->types, type) > 0;
      add_sink_field(sink, {.name = type.field, .is_bytes = is_bytes, .is_key = is_key});
    }
  }

  void encode(Walk& walk, OutboxWriter& outbox, Context& /*context*/) override {
    do {
      const auto& [meta, row] = walk.item<Row>();
      const bool is_bare_null =
          layout_->format >= SinkFormatKind::text && row.values[layout_->value.slots[0]].is_null;
      if (is_bare_null && !layout_->updates)
        refuse(row, *meta,
               fmt::format("the column \"{}\" is NULL, which this format cannot write",
                           layout_->value.types[0].field));
      RawRecord record;
      if (layout_->topic) {
        if (row.values[*layout_->topic].size == 0)
          refuse(row, *meta, "the row's topic is NULL or empty");
        record.topic = row.values[*layout_->topic].text();
      }
      if (key_) record.key = key_of(row.values);
      const Value* const values = row.values;
      if (row.weight < 0 || is_bare_null) outbox.add_tombstone(record);
      for (std::int64_t left = is_bare_null ? 0 : row.weight; left > 0; --left)
        outbox.add(record, [&](std::string& out) { write(values, record.topic, out); });
    } while (walk.next());
  }

 private:
  [[noreturn]] void refuse(const Row& row, const Meta& origin, const std::string& cause) const {
    if (origin.partition != kNoPartition) throw Error(cause);
    std::string json;
    value_.write(row.values, json);
    throw BadRow(cause, json);
  }

  /// One column is its text or its JSON, and several are an object. So is text that could be taken
  /// for JSON.
  std::string_view key_of(const Value* row) {
    const Selection& key = *layout_->key;
    const bool is_single =
        key.slots.size() == 1 && !layout_->names_key && !row[key.slots[0]].is_null;
    const Value first = is_single ? row[key.slots[0]] : Value();
    const bool is_text =
        is_single && (key.types[0].kind == Kind::text || key.types[0].kind == Kind::bytea);
    if (is_text && first.text().find_first_of(std::string_view("{\"\0", 3)) != 0)
      return first.text();
    scratch_.clear();
    is_single && !is_text && key.types[0].kind < Kind::jsonb
        ? write_json_value(key.types[0], first, scratch_)
        : key_->write(row, scratch_);
    return scratch_;
  }

  void write(const Value* row, std::string_view topic, std::string& out) {
    const auto& [types, slots] = layout_->value;
    if (layout_->format == SinkFormatKind::json) return value_.write(row, out);
    if (layout_->format != SinkFormatKind::avro) {
      out += row[slots[0]].text();
      return;
    }
    encoded_.clear();
    for (std::size_t at = 0; at < types.size(); ++at)
      write_value(types[at], row[slots[at]], encoded_, Form::foreign);
    registration_->write_frame(topic, out);
    ByteReader in(encoded_);
    write_avro(*layout_->shape, in, out);
  }

  std::shared_ptr<SinkLayout> layout_;
  JsonRowWriter value_;
  std::optional<JsonRowWriter> key_;
  std::optional<Registration> registration_;
  std::string scratch_;
  std::string encoded_;
};

/// The columns that an option lists.
std::optional<std::vector<NamedColumn>> columns_in(const WithOptions& options,
                                                   std::string_view option, const Result& result) {
  const auto list = options.text(option);
  if (!list) return std::nullopt;
  std::vector<std::string> known;
  for (const NamedColumn& column : result.columns) known.push_back(column.name);
  std::vector<std::string> names;
  if (!boost::trim_copy(*list).empty()) boost::split(names, *list, boost::is_any_of(","));
  std::vector<NamedColumn> columns;
  for (std::string& name : names) {
    boost::trim(name);
    const auto found = std::ranges::find(result.columns, name, &NamedColumn::name);
    if (found == result.columns.end())
      fail_at(options.place_of(option),
              fmt::format("the query has no column \"{}\"{}", name, suggestion(name, known)));
    columns.push_back(*found);
  }
  return columns;
}

void check_format(const SinkLayout& layout) {
  const std::vector<Type>& types = layout.value.types;
  if (layout.format == SinkFormatKind::text &&
      (types.size() != 1 || (types[0].kind != Kind::text && types[0].kind != Kind::jsonb)))
    throw Error("the format 'text' needs one column, of type text or jsonb");
  if (layout.format == SinkFormatKind::bytes && (types.size() != 1 || types[0].kind != Kind::bytea))
    throw Error("the format 'bytes' needs one column, of type bytea");
}

}  // namespace

void add_sql_sink(Plan& plan, Declarations& declared, const Node& statement, const Result& result) {
  const std::string& name = statement["view"]["relname"].text;
  const Place& place = statement["view"].place;
  const WithOptions options(statement["options"], place,
                            {"format", "address", "key", "topic", "subject", "record_name"});
  const auto layout = std::make_shared<SinkLayout>();
  layout->format =
      static_cast<SinkFormatKind>(options.choice("format", {"json", "avro", "text", "bytes"}));
  if (layout->format != SinkFormatKind::avro)
    options.refuse({"subject", "record_name"}, "is for the format 'avro'");
  const auto key = columns_in(options, "key", result);
  const auto topic = columns_in(options, "topic", result);
  if (topic && (topic->size() != 1 || declared.columns.type(topic->front().id).kind != Kind::text))
    fail_at(options.place_of("topic"), "topic names one column of type text");

  Planner planner(plan, declared, name);
  Flow flow = planner.output(result, key ? std::optional(set_of(ids_of(*key))) : std::nullopt,
                             options.place_of("key"));
  planner.finish();
  layout->updates = flow.updates;
  std::vector<NamedColumn> written = result.columns;
  if (topic) {
    if (flow.updates && std::ranges::count(*key, topic->front().id, &NamedColumn::id) == 0)
      fail_at(options.place_of("topic"),
              "rows that are updated must have their topic in their key, or they would be left in "
              "the one before");
    std::erase_if(written,
                  [&](const NamedColumn& column) { return column.id == topic->front().id; });
    layout->topic = flow.select(declared.columns, *topic).slots.front();
  }
  if (key) layout->key = flow.select(declared.columns, *key);
  if (key && layout->format >= SinkFormatKind::text && written.size() > 1)
    std::erase_if(written, [&](const NamedColumn& column) {
      return std::ranges::count(*key, column.id, &NamedColumn::id) > 0;
    });
  layout->value = flow.select(declared.columns, written);
  placed(options.place_of("format"), [&] {
    check_format(*layout);
    const Registered how{
        static_cast<Subject>(options.choice("subject", {"topic", "record", "topic_record"})),
        options.text("record_name").value_or("")};
    if (layout->format == SinkFormatKind::avro)
      layout->shape =
          shape_for(layout->value.types, boost::replace_all_copy(name, "-", "_"), std::nullopt);
    add_sink(flow.point, {.what = "sink", .name = name}, new RowEncoder(layout, how));
  });
  plan.sinks.back().address = options.text("address").value_or("");
  noted({&plan, {*plan.sinks.back().node}}, place);
}

}  // namespace tine::sql
