#include "tine/sql/script.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <boost/algorithm/string.hpp>
#include <numeric>

#include "tine/detail/in_quotes.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

constexpr std::size_t kShownAround = 70;

/// How many letters must be added, dropped, changed or swapped.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> steps(from.size() + 1,
                                              std::vector<std::size_t>(to.size() + 1));
  std::iota(steps[0].begin(), steps[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    steps[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      steps[i][j] = std::min({steps[i - 1][j] + 1, steps[i][j - 1] + 1,
                              steps[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        steps[i][j] = std::min(steps[i][j], steps[i - 2][j - 2] + 1);
    }
  }
  return steps.back().back();
}

/// With stars for a password, and spaces for control characters.
std::string shown_line(std::string line) {
  static const RE2 kPassword(
      R"(://[^/:@'\s]*:([^'\s]*)@|(?i:password|secret|token|jaas[.\w]*)['"]?\s*=\s*(?:'((?:[^']|'')*)|([^&'\s]*)))",
      RE2::Latin1);
  re2::StringPiece rest(line);
  for (re2::StringPiece in_user, quoted, bare;
       RE2::FindAndConsume(&rest, kPassword, &in_user, &quoted, &bare);) {
    const re2::StringPiece secret = !in_user.empty() ? in_user : !quoted.empty() ? quoted : bare;
    if (!secret.empty())
      std::fill_n(line.begin() + (secret.data() - line.data()), secret.size(), '*');
  }
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return line;
}

}  // namespace

Script::Script(std::string called, std::string_view written) : name(std::move(called)) {
  if (written.size() > kMaxScriptBytes)
    throw Error(fmt::format("{} is over the limit of {} MiB", name, kMaxScriptBytes >> 20));
  if (written.starts_with("\xFF\xFE") || written.starts_with("\xFE\xFF"))
    throw Error(name + " is in UTF-16; save it as UTF-8");
  text = written.substr(written.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  const std::size_t invalid = std::min(first_invalid_byte(text), text.find('\0'));
  if (invalid == text.size()) return;
  text.resize(invalid);
  fail_at({this, invalid}, "the text is not UTF-8 from here on; save it as UTF-8");
}

std::string Place::line() const {
  if (script == nullptr) return "";
  const std::string_view before = std::string_view(script->text).substr(0, offset);
  return fmt::format("{}:{}", script->name, 1 + std::ranges::count(before, '\n'));
}

void fail_at(const Place& place, std::string_view what) {
  if (place.script == nullptr) throw Error(std::string(what));
  const std::string& text = place.script->text;
  const std::size_t offset = std::min(place.offset, text.size());
  const std::size_t start = offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
  const std::string line = shown_line(text.substr(start, text.find('\n', offset) - start));
  const std::size_t column = length_of(std::string_view(line).substr(0, offset - start));
  const std::size_t skipped = column - std::min(column, kShownAround);
  const std::string_view shown =
      first_characters(std::string_view(line).substr(
                           first_characters(line, static_cast<std::int64_t>(skipped)).size()),
                       2 * kShownAround);
  throw Mistake(fmt::format("{}:{}: {}\n  {}\n  {:>{}}", place.line(), column + 1, what, shown, '^',
                            column - skipped + 1));
}

std::string suggestion(std::string_view wrong, const std::vector<std::string>& names) {
  const std::string* nearest = nullptr;
  std::size_t least = (wrong.size() + 2) / 3 + 1;
  const std::string lower = boost::to_lower_copy(std::string(wrong.substr(0, 100)));
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(lower, boost::to_lower_copy(name));
    if (distance >= least || distance >= wrong.size()) continue;
    least = distance;
    nearest = &name;
  }
  return nearest == nullptr ? "" : fmt::format("; did you mean \"{}\"?", *nearest);
}

}  // namespace tine::sql
