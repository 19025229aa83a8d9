#include "tine/detail/json_write.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>

#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

/// Most strings are plain ASCII, which JSON takes as it is.
bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) {
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
  });
}

template <class Number>
void write_number(Number number, std::string& out) {
  if constexpr (std::floating_point<Number>) {
    if (!std::isfinite(number)) {
      out += std::isnan(number) ? R"("NaN")" : number > 0 ? R"("Infinity")" : R"("-Infinity")";
      return;
    }
  }
  std::array<char, 32> digits;
  const char* end = fmt::format_to(digits.data(), FMT_COMPILE("{}"), number);
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

}  // namespace

void write_json_string(std::string_view text, std::string& out) {
  if (is_plain(text)) {
    out += '"';
    out += text;
    out += '"';
  } else {
    require_utf8(text);
    out += boost::json::serialize(boost::json::string_view(text));
  }
}

void write_json_string_or_base64(std::string_view bytes, std::string& out) {
  if (is_utf8(bytes)) return write_json_string(bytes, out);
  out += R"({"base64":)";
  write_json_base64(bytes, out);
  out += '}';
}

void write_json_base64(std::string_view bytes, std::string& out) {
  namespace base64 = boost::beast::detail::base64;
  const std::size_t start = out.size() + 1;
  out.append(base64::encoded_size(bytes.size()) + 2, '"');
  base64::encode(out.data() + start, bytes.data(), bytes.size());
}

void write_json_double(double number, std::string& out) { write_number(number, out); }
void write_json_float(float number, std::string& out) { write_number(number, out); }
void write_json_time(Time time, std::string& out) { write_json_string(time_text(time), out); }
void write_json_timestamp(Timestamp time, std::string& out) {
  write_json_string(timestamp_text(time), out);
}
void write_json_date(Date date, std::string& out) { write_json_string(date_text(date), out); }

void write_json_signed(std::int64_t number, std::string& out) { write_number(number, out); }
void write_json_unsigned(std::uint64_t number, std::string& out) { write_number(number, out); }

}  // namespace tine::detail
