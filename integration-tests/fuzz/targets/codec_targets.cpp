// The keys and values of state, by their types and by their schemas.
#include "samples.hpp"
#include "tine/detail/conversion.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::fuzz {
namespace {

using namespace detail;

void read_state_value(std::string_view bytes) {
  static const Schema schema = schema_of<Everything>();
  std::string by_schema;
  accepts([&] { value_to_json(schema, bytes, by_schema); });

  const auto value = decoded<Everything>(bytes);
  const std::string canonical = insist_on_round_trip(
      bytes, [](std::string_view it) { return encoded(decoded<Everything>(it)); });
  ByteReader in(canonical);
  insist([&] { return take_value(schema, in) == canonical; }, "a schema finds the end of a value");
  std::string by_type;
  dump_json(value, by_type);
  insist(
      accepts([&] { value_to_json(schema, canonical, by_schema.erase()); }) && by_schema == by_type,
      "a schema prints a value as its type does");
}

Inputs value_seeds() {
  return encodings_of<Everything>([](const auto& value) { return encoded(value); });
}

std::string key_as_text(std::string_view key) {
  static const Schema schema = schema_of<WideKey>();
  std::string json;
  key_to_json(schema, key, json);
  return json;
}

void read_state_key(std::string_view bytes) {
  static const Schema schema = schema_of<WideKey>();
  accepts([&] { key_as_text(bytes); });
  accepts([&] { touch(key_prefix(schema, 6, bytes)); });

  const std::string canonical = encoded_key(decoded_key<WideKey>(bytes));
  insist([&] { return key_from_text(schema, key_as_text(canonical)) == canonical; },
         "a query finds a key by the text that a scan shows for it");
}

Inputs key_seeds() {
  return encodings_of<WideKey>([](const auto& key) { return encoded_key(key); });
}

/// As a query gives it.
void read_key_text(std::string_view text) {
  static const Schema schema = schema_of<WideKey>();
  for (const Schema& part : schema.children) accepts([&] { bound_from_text(part, text); });
  accepts([&] { prefix_from_text(schema, text); });
  accepts([&] { ValueOrder(schema, text); });
  const std::string key = key_from_text(schema, text);
  insist(accepts([&] { key_as_text(key); }), "a key that a query names can be shown");
}

Inputs key_text_seeds() {
  return encodings_of<WideKey>([](const auto& key) { return key_as_text(encoded_key(key)); });
}

/// A schema, the one that a job changes it to, and a row's bytes.
void read_schemas(std::string_view bytes) {
  ByteReader in(bytes);
  const auto stored = read_value<Schema>(in);
  const auto wanted = read_value<Schema>(in);
  const std::string_view row = in.rest();
  std::string out = to_string(stored);
  accepts([&] { key_to_json(stored, row, out); });
  accepts([&] { key_prefix(stored, 1, row); });
  accepts([&] { key_from_text(stored, row); });
  accepts([&] { ValueOrder(stored, "").append_rank(row, out); });
  accepts([&] { ValueOrder(stored, "order.lot").append_rank(row, out); });
  accepts([&] { Conversion(stored, wanted, {.discards = true}).apply(in, out); });
  value_to_json(stored, row, out);
}

Inputs schema_seeds() {
  const Schema stored = schema_of<Everything>();
  Schema wanted = stored;
  std::swap(wanted.children.front(), wanted.children.back());
  wanted.children.back().children.front().field = "renamed";
  Inputs seeds = value_seeds();
  for (std::string& seed : seeds) seed.insert(0, encoded(stored) + encoded(wanted));
  seeds.resize(2);
  using Small = std::vector<std::optional<bool>>;
  const std::string small = encoded(schema_of<Small>());
  seeds.push_back(small + small + encoded(Small{true, {}}));
  return seeds;
}

}  // namespace

std::vector<Target> codec_targets() {
  return {{"values", read_state_value, value_seeds},
          {"keys", read_state_key, key_seeds},
          {"key-text", read_key_text, key_text_seeds},
          {"schemas", read_schemas, schema_seeds}};
}

}  // namespace tine::fuzz
