#pragma once

#include <memory>
#include <string_view>

#include "tine/detail/schema_registry.hpp"

namespace tine::detail {

/// The header that a record of a container file has its file's schema in.
inline constexpr std::string_view kAvroSchemaHeader = "avro.schema";
inline constexpr std::size_t kMaxAvroSchemaBytes = std::size_t{4} << 20;

struct AvroType;

/// Throws Error, saying what is wrong with it.
std::shared_ptr<const AvroType> parse_avro_schema(const SchemaText& schema);

/// The size of the value at the front of `bytes`. Throws Error if it is damaged.
std::size_t avro_value_size(const AvroType& type, std::string_view bytes);

}  // namespace tine::detail
