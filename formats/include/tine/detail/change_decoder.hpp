#pragma once

#include <span>

#include "tine/detail/avro_codec.hpp"
#include "tine/detail/json_read.hpp"

namespace tine::detail {

/// What happened to one row of a database's table, or to all of them.
struct ChangeEvent {
  /// The numbers are stored.
  enum class Op { snapshot, create, update, erase, tombstone, truncate };

  Op op = Op::snapshot;
  Timestamp committed;
  /// Its place in the database's log, or 0 if that is not known.
  std::int64_t sequence = 0;
  // These two are in the encoding of values.
  std::string key;
  std::string row;
  /// The indexes of the row's fields that the event leaves out, since they have not changed.
  std::vector<std::uint32_t> unavailable;

  bool has_row() const { return op <= Op::update; }
};

/// What the string of a decimal is, in JSON with no schema. "1200" could be either.
enum class DecimalStrings { base64, text };

/// Reads Debezium's events, in JSON or Avro. Each thread has a copy.
class ChangeDecoder {
 public:
  /// `row` is a struct, and `key` has the indexes of its primary key's fields.
  ChangeDecoder(const std::shared_ptr<const Shape>& row, const std::vector<std::size_t>& key);

  void configure(SourceOptions& options) const;
  /// They last until the next call. A change of key gives two.
  std::span<ChangeEvent> decode(const RawRecord& record);

  DecimalStrings decimal_strings = DecimalStrings::base64;

 private:
  struct Layout;

  /// Nothing if it is null.
  std::optional<std::string_view> read(std::string_view bytes, const RawRecord& record,
                                       AvroDecoder& avro, const Shape& shape);
  void check_key(const RawRecord& record);
  void add_tombstone(const RawRecord& record);
  void take_row(ByteReader& in, ChangeEvent& event) const;

  std::shared_ptr<const Layout> layout_;
  AvroDecoder avro_values_;
  AvroDecoder avro_keys_;
  JsonParser json_;
  bool has_checked_key_ = false;
  std::string encoded_;
  std::vector<ChangeEvent> events_;
};

}  // namespace tine::detail
