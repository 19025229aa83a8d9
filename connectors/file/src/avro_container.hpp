#pragma once

#include "unpacker.hpp"

// The text of an Avro container file is its sync marker, which tells it from all others, and then
// each record after its size.
namespace tine::detail {

inline constexpr std::string_view kAvroMagic = "Obj\x01";
inline constexpr std::size_t kAvroMarkerBytes = 16;
using AvroRecordSize = std::uint32_t;

std::unique_ptr<Unpacker> unpack_avro();

/// Nothing if the header has not all been written. Throws Error if it is damaged.
std::optional<std::string> avro_schema_in(const OpenFile& file);

}  // namespace tine::detail
