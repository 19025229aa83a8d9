#pragma once

#include "tine/detail/shape.hpp"

// Each `fill` appends a value that a format has read, in the encoding of a scalar of that shape. It
// throws Error if the value does not fit.
namespace tine::detail {

/// What a writer's schema says of a whole number.
struct Counting {
  enum class What { plain, days, since_epoch, span } what = What::plain;
  std::int64_t per_second = 1;
};

/// Of a Kafka Connect type, such as io.debezium.time.MicroTimestamp.
Counting connect_counting(std::string_view name);

void fill_boolean(const Shape& shape, bool flag, std::string& out);
void fill_whole(const Shape& shape, std::int64_t number, Counting counting, std::string& out);
void fill_real(const Shape& shape, double number, std::string& out);
void fill_decimal(const Shape& shape, const Decimal& number, std::string& out);
void fill_text(const Shape& shape, std::string_view written, std::string& out);
void fill_bytes(const Shape& shape, std::string_view bytes, std::string& out);
/// For a key that a format has as text, though it may be a number.
void fill_map_key(const Shape& shape, std::string_view written, std::string& out);

/// Its units are big-endian, in two's complement.
Decimal decimal_of(std::string_view units, std::int64_t scale);

/// Of a list or map, whose count comes before its elements.
class PendingCount {
 public:
  explicit PendingCount(std::string& out) : out_(out), at_(out.size()) { out += '\0'; }

  void set(std::uint64_t count) {
    if (count >= 0x80) {
      out_.replace(at_, 1, encoded(count));
    } else {
      out_[at_] = static_cast<char>(count);
    }
  }

 private:
  std::string& out_;
  std::size_t at_;
};

/// How well a writer's field name fits a field: 3 for its name, 2 for an alias, 1 for one that is
/// spelt alike, and else 0.
int fit_of_name(const ShapePart& field, std::string_view name);

/// For messages: "a tine::Decimal".
std::string type_text(const Shape& shape);
std::string missing_text(const ShapePart& field);

}  // namespace tine::detail
