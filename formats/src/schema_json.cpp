#include "tine/detail/schema_json.hpp"

#include <algorithm>

#include "tine/detail/json_write.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

using enum Schema::Kind;

/// Prints one key or value. The two encodings differ only in their scalars and lists.
template <bool kKey>
class Printer {
 public:
  Printer(std::string_view bytes, std::string& out) : in_(bytes), out_(out) {}

  void print(const Schema& schema, bool last = false) {
    if (is_scalar(schema)) {
      return with_primitive(schema.kind, [&](auto stored) {
        if constexpr (kKey) {
          print_scalar(schema, read_key_primitive(in_, last, stored));
        } else {
          read_primitive(in_, stored);
          print_scalar(schema, stored);
        }
      });
    }
    if (schema.kind == choice)
      return print(schema.children[read_choice(in_, schema.children.size())]);
    if (schema.kind == list) return print_list(schema);
    if (schema.kind == map) return print_map(schema);
    if (schema.kind == tuple || schema.kind == structure)
      return print_fields(schema, schema.kind == structure, last);
    if (schema.kind == optional && in_.byte() != 0) return print(schema.children.at(0), last);
    out_ += "null";
  }

 private:
  void print_scalar(const Schema& schema, std::floating_point auto number) {
    schema.codec == kFloatNote ? dump_json(static_cast<float>(number), out_)
                               : dump_json(number, out_);
  }

  void print_scalar(const Schema& schema, const Decimal& number) {
    if (!schema.codec.ends_with(" 0")) return dump_json(number, out_);
    out_ += number.to_string();
  }

  void print_scalar(const Schema& schema, std::integral auto number) {
    const auto count = static_cast<std::int64_t>(number);
    if (schema.codec == kLocalNote)
      return dump_json(local_timestamp_text(Scalar<Timestamp>::from(count)), out_);
    if (schema.codec == kTimeOfDayNote)
      return dump_json(clock_text(std::chrono::microseconds(count)), out_);
    if (schema.kind == timestamp) return dump_json(Scalar<Timestamp>::from(count), out_);
    if (schema.kind == date) return dump_json(Scalar<Date>::from(count), out_);
    for (const auto& [name, value] : schema.enumerators) {
      if (value == count) return write_json_string(name, out_);
    }
    dump_json(number, out_);
  }

  void print_scalar(const Schema& schema, std::string_view bytes) {
    if (schema.kind != text) return write_json_base64(bytes, out_);
    if (schema.codec != kJsonNote) return dump_json(bytes, out_);
    out_ += bytes;
  }

  void print_list(const Schema& schema) {
    out_ += '[';
    for (std::uint64_t left = kKey ? 0 : read_count(schema, in_);
         kKey ? in_.byte() != 0 : left-- > 0;) {
      print(schema.children.at(0));
      out_ += ',';
    }
    close_json(']', out_);
  }

  void print_fields(const Schema& schema, bool named, bool last) {
    out_ += named ? '{' : '[';
    for (const Schema& child : schema.children) {
      if (named) {
        write_json_string(child.field, out_);
        out_ += ':';
      }
      print(child, last && &child == &schema.children.back());
      out_ += ',';
    }
    close_json(named ? '}' : ']', out_);
  }

  void print_map(const Schema& schema) {
    const Schema& key = schema.children.at(0);
    const Schema& value = schema.children.at(1);
    const std::uint64_t count = read_count(schema, in_);
    const bool as_object = are_names(key, value, count);
    const std::string_view quote = key.kind == text ? "" : "\"";
    out_ += as_object ? '{' : '[';
    for (std::uint64_t left = count; left > 0; --left) {
      if (as_object) {
        out_ += quote;
        print(key);
        out_.append(quote) += ':';
        print(value);
      } else {
        print_fields(schema, false, false);
      }
      out_ += ',';
    }
    close_json(as_object ? '}' : ']', out_);
  }

  /// Whether each key of the entries that follow can be the name of a JSON member.
  bool are_names(const Schema& key, const Schema& value, std::uint64_t count) const {
    if (key.kind != text) return key.kind == integer || key.kind == unsigned_integer;
    for (ByteReader entries = in_; count > 0; --count) {
      if (!is_utf8(entries.sized())) return false;
      take_value(value, entries);
    }
    return true;
  }

  ByteReader in_;
  std::string& out_;
};

}  // namespace

void key_to_json(const Schema& schema, std::string_view key, std::string& out) {
  Printer<true>(key, out).print(schema, true);
}

void value_to_json(const Schema& schema, std::string_view bytes, std::string& out) {
  Printer<false>(bytes, out).print(schema);
}

}  // namespace tine::detail
