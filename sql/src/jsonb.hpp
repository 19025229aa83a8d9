#pragma once

#include <string>
#include <vector>

#include "tine/detail/json_read.hpp"
#include "tine/sql/type.hpp"

// A jsonb is its text as PostgreSQL writes it: keys once each, shorter first and then by bytes, and
// a space after each colon and comma. The functions here rely on that spelling.
namespace tine::sql::jsonb {

std::string of_node(const JsonNode& node);
/// Throws Error unless the text is JSON.
std::string of_text(std::string_view json);
std::string of_string(std::string_view text);
/// Keys are plain text, and of two that are the same the later holds.
std::string of_members(std::vector<std::pair<std::string, std::string>> members);
std::string of_elements(const std::vector<std::string>& elements);

/// Is the same for equal values, such as 1.0 and 1.
std::string identity_of(std::string_view json);

/// "object", "array", "string", "number", "boolean" or "null".
std::string_view kind_of(std::string_view json);
/// An array's elements, or an object's keys and values by turns.
std::vector<std::string_view> parts_of(std::string_view json);
/// A string's own text, and any other value as it is.
std::string text_of(std::string_view json);

std::optional<std::string_view> member(std::string_view json, std::string_view key);
/// A negative index counts from the end.
std::optional<std::string_view> element(std::string_view json, std::int64_t index);
/// The operator @>.
bool contains(std::string_view whole, std::string_view part, bool is_outermost = true);

}  // namespace tine::sql::jsonb
