#pragma once

#include "tine/sql/value.hpp"

// Values to and from text and other types, as in PostgreSQL. `zone` is that of local times. Each
// throws Error for a value that does not fit.
namespace tine::sql {

/// Of a value that is not NULL.
std::string text_of(const Type& type, Value value, std::string_view zone = "UTC");
Value from_text(const Type& type, std::string_view text, std::string_view zone, Arena& arena);

bool can_cast(const Type& from, const Type& to);
Value cast_value(const Type& from, const Type& to, Value value, std::string_view zone,
                 Arena& arena);

/// Rounds a numeric to its type's scale, and checks its digits or a text's length.
Value fitted(const Type& type, Value value, Arena& arena);

/// As to_jsonb gives it.
std::string jsonb_of(const Type& type, Value value, std::string_view zone);

/// How many characters UTF-8 text has.
std::size_t length_of(std::string_view text);
/// The first so many of them, or all.
std::string_view first_characters(std::string_view text, std::int64_t count);

}  // namespace tine::sql
