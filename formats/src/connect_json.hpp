#pragma once

#include "tine/detail/change_decoder.hpp"

namespace tine::detail {

/// Reads JSON as Kafka Connect writes it, with or without its schema, and appends it in the
/// encoding of values. Returns false if it is null.
bool read_connect_json(JsonParser& parser, std::string_view text, const Shape& shape,
                       DecimalStrings strings, std::string& out);

}  // namespace tine::detail
