#include "tokens.hpp"

#include <pg_query.h>

#include <boost/algorithm/string.hpp>

#include "tine/detail/bytes.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

/// Calls `visit(number, value, bytes)` for each field of a Protobuf message that has only varints
/// and messages. The library gives tokens in that form, and keeps its own reader of it private.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  for (ByteReader in(message); !in.done();) {
    const std::uint64_t tag = in.varint();
    const std::uint64_t value = in.varint();
    visit(tag >> 3, value, (tag & 7) == 0 ? std::string_view() : in.take(value));
  }
}

}  // namespace

bool Token::is(std::string_view word) const {
  return text.size() == word.size() && boost::iequals(text, word, std::locale::classic());
}

std::size_t offset_of_cursor(std::string_view text, int cursor) {
  return first_characters(text, cursor - 1).size();
}

Tokens scan_tokens(const Script& script) {
  const PgQueryScanResult result = pg_query_scan(script.text.c_str());
  const std::shared_ptr<void> freed(nullptr, [&](void*) { pg_query_free_scan_result(result); });
  if (result.error != nullptr) {
    // The rest of the message is all the text that follows.
    const std::string_view message = result.error->message;
    fail_at({&script, offset_of_cursor(script.text, result.error->cursorpos)},
            message.substr(0, message.find(" at or near")));
  }
  Tokens tokens;
  for_each_field({result.pbuf.data, result.pbuf.len}, [&](auto, auto, std::string_view token) {
    std::array<std::size_t, 3> bounds{};
    for_each_field(token, [&](std::uint64_t field, std::uint64_t value, auto) {
      if (field < bounds.size()) bounds[field] = value;
    });
    const auto [unused, start, end] = bounds;
    if (token.empty()) return;
    const std::string_view rest = std::string_view(script.text).substr(start);
    if (rest.starts_with("--") || rest.starts_with("/*")) return;
    if (end <= start || boost::istarts_with(rest, "u&'") || boost::istarts_with(rest, "u&\""))
      fail_at({&script, start}, "U& escapes are not supported; write the characters themselves");
    tokens.push_back({std::string(rest.substr(0, end - start)), start});
  });
  return tokens;
}

std::vector<std::string> split_statements(const std::string& text) {
  const Script script("query", text);
  std::vector<std::string> statements;
  std::optional<std::size_t> start;
  for (const Token& token : scan_tokens(script)) {
    if (!token.is(";")) {
      start = start.value_or(token.offset);
    } else if (const auto first = std::exchange(start, std::nullopt)) {
      statements.push_back(script.text.substr(*first, token.offset + 1 - *first));
    }
  }
  if (start) statements.push_back(script.text.substr(*start));
  return statements;
}

bool is_complete(const std::string& text) try {
  const Tokens tokens = scan_tokens(Script("", text));
  return !tokens.empty() && tokens.back().is(";");
} catch (const Mistake&) {
  // Any other mistake is for the statement to report.
  return std::ranges::count(text, '\'') % 2 == 0 && boost::trim_copy(text).ends_with(';');
}

}  // namespace tine::sql
