#include "tine/detail/key_codec.hpp"

#include <cmath>

#include "tine/detail/storage_failure.hpp"

namespace tine::detail {
namespace {

// A zero byte in text is followed by kEscaped. The terminator is a zero byte and kEnd.
constexpr std::uint8_t kEscaped = 0xff;
constexpr std::uint8_t kEnd = 0x01;

}  // namespace

void throw_damaged(const char* what) {
  throw StorageFailure(std::string("stored data is damaged: ") + what);
}

void put_key_text(std::string& out, std::string_view text, bool last) {
  // The shuffle and the state would refuse it too, but only after this copy.
  if (text.size() > kMaxKeyOrValueBytes) throw Error("a key is over the limit of 1 GiB");
  if (last) {
    out.append(text);
    return;
  }
  for (std::size_t zero = 0; (zero = text.find('\0')) != std::string_view::npos;) {
    out.append(text.substr(0, zero + 1)).push_back(static_cast<char>(kEscaped));
    text.remove_prefix(zero + 1);
  }
  out.append(text);
  out.push_back(0);
  out.push_back(kEnd);
}

std::string read_key_text(ByteReader& in, bool last) {
  if (last) return std::string(in.take(in.rest().size()));
  std::string text;
  while (true) {
    text.append(in.take(in.rest().find('\0')));
    in.byte();
    if (in.byte() == kEnd) return text;
    text.push_back('\0');
  }
}

void put_key_real(std::string& out, double value) {
  // Equal numbers must be one key, and so must all NaNs.
  if (value == 0) value = 0;
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  const auto bits = std::bit_cast<std::uint64_t>(value);
  put_ordered(out, (bits & kSignBit) != 0 ? ~bits : bits | kSignBit);
}

double read_key_real(ByteReader& in) {
  const std::uint64_t bits = in.ordered();
  return std::bit_cast<double>((bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits);
}

}  // namespace tine::detail
