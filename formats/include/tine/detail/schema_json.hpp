#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tine/detail/schema.hpp"

// Stored keys and values as people read and write them, by their schema alone.
namespace tine::detail {

// What Schema::codec may say of a SQL type that shares its kind with another.
/// Of a decimal, and followed by its places. One with none is shown without quotes.
inline constexpr std::string_view kScaleNote = "scale ";
inline constexpr std::string_view kFloatNote = "float";
/// Of a timestamp in no zone.
inline constexpr std::string_view kLocalNote = "local";
inline constexpr std::string_view kTimeOfDayNote = "time of day";
// These two are of text.
inline constexpr std::string_view kIntervalNote = "interval";
inline constexpr std::string_view kJsonNote = "json";

// These two append what dump_json writes for the type, except that a schema does not tell a float
// from a double, and has every duration in milliseconds or, if it is finer, microseconds.
void key_to_json(const Schema& schema, std::string_view key, std::string& out);
/// Reads the value at the front of `bytes`.
void value_to_json(const Schema& schema, std::string_view bytes, std::string& out);

/// A string key is written as itself, and any other as JSON. A time, an enumerator or base64 that
/// is the whole key needs no quotes, and a struct may be an array of its fields, or its only field.
std::string key_from_text(const Schema& schema, std::string_view text);

/// Like key_from_text, but a tuple or struct may end early, or be just its first field. The result
/// sorts before every key that it leads.
std::string bound_from_text(const Schema& schema, std::string_view text);

/// Like bound_from_text, but refuses a key that has no prefixes, such as a number.
std::string prefix_from_text(const Schema& schema, std::string_view text);

/// Gives each value a rank: bytes whose order is the value's. Null and NaN rank lowest.
class ValueOrder {
 public:
  /// `field` is empty for the whole value, or a path of field names and tuple positions, such as
  /// "price.high". Throws if it leads nowhere, or to something with no order.
  ValueOrder(const Schema& schema, std::string_view field);

  void append_rank(std::string_view value, std::string& out) const;

 private:
  const Schema* schema_;
  /// The child to take at each level.
  std::vector<std::size_t> path_;
};

/// Like ValueOrder, for a JSON list of windows, which ranks as the largest of their values.
/// `windows` is the schema of the list.
void append_windows_rank(const Schema& windows, std::string_view json, std::string_view field,
                         std::string& out);

}  // namespace tine::detail
