#include "tine/detail/schema_json.hpp"

#include <algorithm>

#include "tine/detail/json_write.hpp"
#include "tine/detail/key_codec.hpp"

namespace tine::detail {
namespace {

using enum Schema::Kind;

/// Prints one key or value. The two encodings differ only in their scalars and lists.
template <bool kKey>
class Printer {
 public:
  Printer(std::string_view bytes, std::string& out) : in_(bytes), out_(out) {}

  void print(const Schema& schema, bool last = false) {
    switch (schema.kind) {
      case nothing:
        out_ += "null";
        return;
      case boolean:
        out_ += in_.byte() != 0 ? "true" : "false";
        return;
      case integer:
      case time:
      case duration:
        return write_json_signed(read_signed(), out_);
      case unsigned_integer:
        return write_json_unsigned(kKey ? in_.ordered() : in_.varint(), out_);
      case real:
        return write_json_double(kKey ? read_key_real(in_) : in_.raw<double>(), out_);
      case text:
        return write_json_string_or_base64(read_text(last), out_);
      case opaque:
        return write_json_base64(read_text(last), out_);
      case enumeration:
        return print_enumerator(schema);
      case optional:
        if (in_.byte() != 0) return print(schema.children.at(0), last);
        out_ += "null";
        return;
      case list:
        return print_list(schema.children.at(0));
      case map:
        return print_map(schema);
      case tuple:
      case structure:
        return print_fields(schema, schema.kind == structure, last);
    }
    throw_damaged("a schema is of no known kind");
  }

 private:
  std::int64_t read_signed() { return kKey ? in_.ordered_signed() : in_.signed_varint(); }

  std::string_view read_text(bool last) {
    if (!kKey) return in_.sized();
    if (last) return in_.take(in_.rest().size());
    return unescaped_ = read_key_text(in_, false);
  }

  void print_enumerator(const Schema& schema) {
    const std::int64_t number = read_signed();
    for (const auto& [name, value] : schema.enumerators) {
      if (value == number) return write_json_string(name, out_);
    }
    write_json_signed(number, out_);
  }

  void print_list(const Schema& element) {
    out_ += '[';
    for (std::uint64_t left = kKey ? 0 : in_.varint(); kKey ? in_.byte() != 0 : left-- > 0;) {
      print(element);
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
    const std::uint64_t count = in_.varint();
    const ByteReader entries = in_;
    const std::size_t start = out_.size();
    if (print_object(schema.children.at(0), schema.children.at(1), count)) return;
    in_ = entries;
    out_.resize(start);
    out_ += '[';
    for (std::uint64_t left = count; left > 0; --left) {
      print_fields(schema, false, false);
      out_ += ',';
    }
    close_json(']', out_);
  }

  /// False if a key cannot be the name of a JSON member.
  bool print_object(const Schema& key, const Schema& value, std::uint64_t count) {
    if (key.kind != text && key.kind != integer && key.kind != unsigned_integer) return false;
    out_ += '{';
    for (; count > 0; --count) {
      if (key.kind == text) {
        const std::string_view name = in_.sized();
        if (!is_utf8(name)) return false;
        write_json_string(name, out_);
      } else {
        out_ += '"';
        print(key);
        out_ += '"';
      }
      out_ += ':';
      print(value);
      out_ += ',';
    }
    close_json('}', out_);
    return true;
  }

  ByteReader in_;
  std::string& out_;
  std::string unescaped_;
};

}  // namespace

void key_to_json(const Schema& schema, std::string_view key, std::string& out) {
  Printer<true>(key, out).print(schema, true);
}

void value_to_json(const Schema& schema, std::string_view bytes, std::string& out) {
  Printer<false>(bytes, out).print(schema);
}

}  // namespace tine::detail
