#pragma once

#include <map>

#include "tine/detail/schema_registry.hpp"
#include "tine/detail/shape.hpp"
#include "tine/source.hpp"

// Avro, to and from the encoding of values.
namespace tine::detail {

class AvroReader;

/// Reads records by their writers' schemas. Each thread has a copy.
class AvroDecoder {
 public:
  explicit AvroDecoder(std::shared_ptr<const Shape> shape);

  /// Takes the source's registry, for every copy.
  void configure(const SourceOptions& options) const;

  /// Whether they have a frame that names an Avro schema, or come from a container file.
  bool is_avro(std::string_view bytes, const RawRecord& record);
  /// `bytes` are the record's key or value. The result lasts until the next call.
  std::string_view decode(std::string_view bytes, const RawRecord& record);

 private:
  struct Shared;

  /// Null if the id's schema is not Avro.
  const AvroReader* reader_of(std::uint32_t id);
  const AvroReader& reader_of(std::string_view schema);

  std::shared_ptr<Shared> shared_;
  std::map<std::uint32_t, std::shared_ptr<const AvroReader>> by_id_;
  std::map<std::string, std::shared_ptr<const AvroReader>, std::less<>> by_schema_;
  std::string value_;
};

/// With `name`, if it is given, for the outermost record. Throws Error if Avro cannot express it.
SchemaText avro_schema_of(const Shape& shape, const std::string& name = {});
/// Reads a value, and appends it in that schema. Throws Error if it does not fit.
void write_avro(const Shape& shape, ByteReader& in, std::string& out);
void write_avro_text(std::string_view text, std::string& out);

}  // namespace tine::detail
