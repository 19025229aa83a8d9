#include <fmt/format.h>
#include <openssl/evp.h>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwctype>

#include "functions.hpp"
#include "tine/detail/json_shapes.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::u32string code_points(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char32_t>(text.data(), text.data() + text.size());
}

std::string utf8_of(const std::u32string& letters) {
  return boost::locale::conv::utf_to_utf<char>(letters);
}

locale_t unicode_locale() {
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kLocale == nullptr) throw Misconfigured("letter case needs the system's locale C.UTF-8");
  return kLocale;
}

char32_t letter_in_case(char32_t letter, bool is_upper) {
  return is_upper ? towupper_l(letter, unicode_locale()) : towlower_l(letter, unicode_locale());
}

Value count_value(std::size_t count) { return whole_value(static_cast<std::int64_t>(count)); }
std::int64_t characters_in(std::string_view text) {
  return static_cast<std::int64_t>(length_of(text));
}

std::string_view after_characters(std::string_view text, std::int64_t count) {
  return text.substr(first_characters(text, count).size());
}

Value substring(const Call& x) {
  const std::int64_t skipped = x.whole(1) - 1;
  if (x.size() == 2) return text_value(after_characters(x.text(0), skipped));
  if (x.whole(2) < 0) throw Error("a substring's length cannot be negative");
  return text_value(after_characters(first_characters(x.text(0), skipped + x.whole(2)), skipped));
}

Value overlay(const Call& x) {
  if (x.whole(2) < 1) throw Error("an overlay cannot begin before the first character");
  const std::int64_t replaced = x.size() > 3 ? x.whole(3) : characters_in(x.text(1));
  return x.give(fmt::format("{}{}{}", first_characters(x.text(0), x.whole(2) - 1), x.text(1),
                            after_characters(x.text(0), x.whole(2) - 1 + replaced)));
}

template <bool kLeft, bool kRight>
Value trimmed(const Call& x) {
  const std::string_view unwanted = x.size() > 1 ? x.text(1) : " ";
  std::string_view text = x.text(0);
  while (kLeft && !text.empty() && unwanted.find(first_characters(text, 1)) != kNowhere)
    text = after_characters(text, 1);
  while (kRight && !text.empty()) {
    std::size_t last = text.size() - 1;
    while (last > 0 && (text[last] & 0xC0) == 0x80) --last;
    if (unwanted.find(text.substr(last)) == kNowhere) break;
    text = text.substr(0, last);
  }
  return text_value(text);
}

std::string repeated(std::string_view text, std::int64_t times) {
  check_size(Int128{times} * text.size());
  std::string all;
  for (; times > 0 && !text.empty(); --times) all += text;
  return all;
}

template <bool kLeft>
Value padded(const Call& x) {
  const std::string_view text = first_characters(x.text(0), x.whole(1));
  const std::string_view fill = x.size() > 2 ? x.text(2) : " ";
  const std::int64_t missing = x.whole(1) - characters_in(text);
  if (missing <= 0 || fill.empty()) return text_value(text);
  const std::string padding(
      first_characters(repeated(fill, missing / characters_in(fill) + 1), missing));
  return x.give(kLeft ? padding + std::string(text) : std::string(text) + padding);
}

/// Into values that point into the text.
[[gnu::always_inline]] inline Value split(std::string_view text, std::string_view separator,
                                          Arena& arena) {
  thread_local std::vector<Value> parts;
  parts.clear();
  while (!separator.empty()) {
    const std::size_t end = separator.size() == 1 ? text.find(separator[0]) : text.find(separator);
    if (end == kNowhere) break;
    parts.push_back(text_value({text.data(), end}));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text_value(text));
  return kept(parts, arena);
}

Value string_to_array(const Call& x) {
  if (x[0].is_null) return {};
  if (x.text(0).empty()) return items_value(nullptr, 0);
  if (!x[1].is_null) return split(x.text(0), x.text(1), x.arena);
  std::vector<Value> letters;
  for (std::string_view rest = x.text(0); !rest.empty(); rest.remove_prefix(letters.back().size))
    letters.push_back(text_value(first_characters(rest, 1)));
  return x.give(letters);
}

Value split_part(const Call& x) {
  if (x.whole(2) == 0) throw Error("the position of a field cannot be zero");
  const auto parts = split(x.text(0), x.text(1), x.arena).items();
  const std::int64_t at = x.whole(2) > 0 ? x.whole(2) - 1 : std::ssize(parts) + x.whole(2);
  return at >= 0 && at < std::ssize(parts) ? parts[static_cast<std::size_t>(at)] : text_value("");
}

Value replaced(const Call& x) {
  const auto parts = split(x.text(0), x.text(1), x.arena).items();
  check_size(Int128{x[2].size} * (parts.size() - 1));
  std::string all;
  for (const Value& part : parts)
    all.append(&part == parts.data() ? "" : x.text(2)).append(part.text());
  return x.give(all);
}

Value translated(const Call& x) {
  const std::u32string from = code_points(x.text(1));
  const std::u32string to = code_points(x.text(2));
  std::u32string all;
  for (const char32_t letter : code_points(x.text(0))) {
    const std::size_t at = from.find(letter);
    if (at == kNowhere || at < to.size()) all += at == kNowhere ? letter : to[at];
  }
  return x.give(utf8_of(all));
}

Value initcap(const Call& x) {
  std::u32string letters = code_points(x.text(0));
  bool is_in_word = false;
  for (char32_t& letter : letters) {
    letter = letter_in_case(letter, !is_in_word);
    is_in_word = iswalnum_l(letter, unicode_locale()) != 0;
  }
  return x.give(utf8_of(letters));
}

Value position(const Call& x) {
  const std::size_t at = x.text(0).find(x.text(1));
  return count_value(at == kNowhere ? 0 : length_of(x.text(0).substr(0, at)) + 1);
}

/// Of the arguments from `first` to the zone, those that are not NULL.
Value joined(const Call& x, std::size_t first, std::string_view separator) {
  TextParts parts;
  for (std::size_t at = first; at + 1 < x.size(); ++at) {
    if (!x[at].is_null) parts.add(text_of(x.type(at), x[at], x.zone()));
  }
  return x.give(parts.joined(separator));
}

Value concatenated(const Call& x) {
  char* const all = x.arena.make<char>(std::size_t{x[0].size} + x[1].size + 1);
  return text_value({all, write_bytes(write_bytes(all, x.text(0)), x.text(1))});
}

Value character(const Call& x) {
  if (x.whole(0) <= 0 || !boost::locale::utf::is_valid_codepoint(static_cast<char32_t>(x.whole(0))))
    throw Error(fmt::format("{} is the code of no character", x.whole(0)));
  return x.give(utf8_of({static_cast<char32_t>(x.whole(0))}));
}

std::string digest_of(std::string_view bytes, const EVP_MD* method) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, method, nullptr) != 1)
    throw Misconfigured("OpenSSL lacks this hash function");
  return {digest.begin(), digest.begin() + size};
}

Value md5(const Call& x) {
  return x.give(boost::algorithm::hex_lower(digest_of(x.text(0), EVP_md5())));
}

bool is_hex(std::string_view format) {
  if (!boost::iequals(format, "hex") && !boost::iequals(format, "base64"))
    throw Error("the encoding must be 'hex' or 'base64'");
  return boost::iequals(format, "hex");
}

Value encode(const Call& x) {
  if (is_hex(x.text(1))) return x.give(boost::algorithm::hex_lower(std::string(x.text(0))));
  constexpr std::size_t kBytesInLine = 57;
  std::string lines;
  for (std::string_view rest = x.text(0); !rest.empty();) {
    const std::string_view line = rest.substr(0, kBytesInLine);
    rest.remove_prefix(line.size());
    std::string quoted;
    write_json_base64(line, quoted);
    lines.append(quoted, 1, quoted.size() - 2).append(line.size() == kBytesInLine ? "\n" : "");
  }
  return x.give(lines);
}

Value decode(const Call& x) {
  std::string digits(x.text(0));
  std::erase_if(digits,
                [](char letter) { return letter == ' ' || letter == '\n' || letter == '\r'; });
  if (is_hex(x.text(1))) return from_text({Kind::bytea}, "\\x" + digits, {}, x.arena);
  if (const auto bytes = from_base64(digits)) return x.give(*bytes);
  throw Error(excerpt(digits) + " is not base64");
}

Value as_utf8(const Call& x) {
  if (!boost::iequals(x.text(1), "utf8") && !boost::iequals(x.text(1), "utf-8"))
    throw Error("the only encoding is 'UTF8'");
  require_utf8(x.text(0));
  return x[0];
}

}  // namespace

std::string in_case(std::string_view text, bool is_upper) {
  std::u32string letters = code_points(text);
  for (char32_t& letter : letters) letter = letter_in_case(letter, is_upper);
  return utf8_of(letters);
}

std::span<const Function> text_functions() {
  using X = const Call&;
  constexpr auto kTotal = Expr::Is::total;
  static constexpr Function kAll[] = {
      {"||", "text text > text", concatenated},
      {"||", "bytea bytea > bytea", concatenated},
      {"concat", "any ... zone > text", [](X x) { return joined(x, 0, ""); }, kTotal},
      {"concat_ws", "text any ... zone > text",
       [](X x) { return x[0].is_null ? x[0] : joined(x, 1, x.text(0)); }, kTotal},
      {"length char_length character_length", "text > int4",
       [](X x) { return count_value(length_of(x.text(0))); }},
      {"length octet_length", "bytea > int4", [](X x) { return count_value(x[0].size); }},
      {"octet_length", "text > int4", [](X x) { return count_value(x[0].size); }},
      {"lower", "text > text", [](X x) { return x.give(in_case(x.text(0), false)); }},
      {"upper", "text > text", [](X x) { return x.give(in_case(x.text(0), true)); }},
      {"initcap", "text > text", initcap},
      {"substr substring", "text int4 > text", substring},
      {"substr substring", "text int4 int4 > text", substring},
      {"left", "text int4 > text",
       [](X x) {
         return text_value(first_characters(
             x.text(0), x.whole(1) + (x.whole(1) < 0 ? characters_in(x.text(0)) : 0)));
       }},
      {"right", "text int4 > text",
       [](X x) {
         return text_value(after_characters(
             x.text(0), (x.whole(1) < 0 ? 0 : characters_in(x.text(0))) - x.whole(1)));
       }},
      {"overlay", "text text int4 > text", overlay},
      {"overlay", "text text int4 int4 > text", overlay},
      {"position strpos", "text text > int4", position},
      {"starts_with", "text text > bool",
       [](X x) { return flag_value(x.text(0).starts_with(x.text(1))); }},
      {"btrim", "text > text", trimmed<true, true>},
      {"btrim", "text text > text", trimmed<true, true>},
      {"ltrim", "text > text", trimmed<true, false>},
      {"ltrim", "text text > text", trimmed<true, false>},
      {"rtrim", "text > text", trimmed<false, true>},
      {"rtrim", "text text > text", trimmed<false, true>},
      {"lpad", "text int4 > text", padded<true>},
      {"lpad", "text int4 text > text", padded<true>},
      {"rpad", "text int4 > text", padded<false>},
      {"rpad", "text int4 text > text", padded<false>},
      {"repeat", "text int4 > text", [](X x) { return x.give(repeated(x.text(0), x.whole(1))); }},
      {"reverse", "text > text",
       [](X x) {
         const std::u32string letters = code_points(x.text(0));
         return x.give(utf8_of({letters.rbegin(), letters.rend()}));
       }},
      {"replace", "text text text > text", replaced},
      {"translate", "text text text > text", translated},
      {"split_part", "text text int4 > text", split_part},
      {"string_to_array string_to_table", "text text > text[]", string_to_array, kTotal},
      {"ascii", "text > int4",
       [](X x) { return whole_value(code_points(first_characters(x.text(0), 1))[0]); }},
      {"chr", "int4 > text", character},
      {"to_hex", "int4 > text",
       [](X x) { return x.give(fmt::format("{:x}", static_cast<std::uint32_t>(x.whole(0)))); }},
      {"to_hex", "int8 > text",
       [](X x) { return x.give(fmt::format("{:x}", static_cast<std::uint64_t>(x.whole(0)))); }},
      {"md5", "text > text", md5},
      {"md5", "bytea > text", md5},
      {"sha256", "bytea > bytea", [](X x) { return x.give(digest_of(x.text(0), EVP_sha256())); }},
      {"encode", "bytea pattern > text", encode},
      {"decode", "text pattern > bytea", decode},
      {"convert_from", "bytea pattern > text", as_utf8},
      {"convert_to", "text pattern > bytea", as_utf8},
  };
  return kAll;
}

}  // namespace tine::sql
