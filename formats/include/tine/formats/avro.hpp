#pragma once

#include "tine/detail/avro_codec.hpp"
#include "tine/detail/registration.hpp"

namespace tine {
namespace detail {

template <class T>
class AvroEncoder {
 public:
  explicit AvroEncoder(const Registered& how)
      : registration_(avro_schema_of(*shape_, how.name), how.subject) {}

  void connect(const SinkBinding& binding) const { registration_.connect(binding); }
  void encode(const T& value, std::string& out, std::string_view topic = {}) {
    registration_.write_frame(topic, out);
    write(value, *shape_, out);
  }

 private:
  /// The commonest types are spared the way through the encoding of values.
  template <class Part>
  void write(const Part& value, const Shape& shape, std::string& out) {
    if constexpr (std::signed_integral<Part> && !HasCodec<Part>) {
      put_signed(out, value);
    } else if constexpr (Text<Part>) {
      write_avro_text(value, out);
    } else if constexpr (Described<Part> && !HasCodec<Part>) {
      const ShapePart* field = shape.parts.data();
      for_each_part(value, [&](const auto& member, bool /*is_last*/) {
        write(member, *field++->shape, out);
      });
    } else {
      encoded_.clear();
      encode_value(value, encoded_);
      ByteReader in(encoded_);
      write_avro(shape, in, out);
    }
  }

  std::shared_ptr<const Shape> shape_ = shape_of<T>();
  Registration registration_;
  std::string encoded_;
};

struct AvroSinkFormat {
  template <class T>
  AvroEncoder<T> for_values() const {
    return AvroEncoder<T>(how);
  }

  Registered how;
};

template <class T>
class AvroFormat : public AvroSinkFormat {
 public:
  using Value = T;
  static_assert(!has_leaf<T, kIsView>(),
                "tine: Avro cannot be read into a std::string_view; use std::string");

  explicit AvroFormat(const Registered& registered) : AvroSinkFormat{registered} {}

  void configure(SourceOptions& options) const {
    options.avro_files = AvroFiles::required;
    decoder_.configure(options);
  }
  T decode(const RawRecord& record) { return decoded<T>(decoder_.decode(*record.value, record)); }

 private:
  AvroDecoder decoder_{shape_of<T>()};
};

}  // namespace detail

/// For a source: Kafka records in a schema registry's framing, or container files. Each is read by
/// its writer's schema, whose fields match the struct's members by name.
template <class T>
detail::AvroFormat<T> avro(const Registered& how = {}) {
  return detail::AvroFormat<T>(how);
}

/// For a Kafka sink. It registers a schema that is made from the values' type.
inline detail::AvroSinkFormat avro(const Registered& how = {}) { return {how}; }

}  // namespace tine
