// LIKE and regular expressions. Both run on RE2, whose time is linear in the text.
#include <fmt/core.h>
#include <re2/re2.h>

#include <map>

#include "functions.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

struct Pattern {
  std::string text;
  bool is_lazy = false;
};

Pattern from_like(std::string_view like) {
  std::string text = "^";
  for (std::size_t at = 0; at < like.size(); ++at) {
    if (like[at] == '%' || like[at] == '_') {
      text += like[at] == '%' ? ".*" : ".";
      continue;
    }
    if (like[at] == '\\' && ++at == like.size())
      throw Error("a LIKE pattern cannot end in its escape");
    text += RE2::QuoteMeta({&like[at], 1});
  }
  return {text + '$'};
}

/// What RE2 writes for an escape that it reads in another way, or for only ASCII.
std::string escape_for(char letter, bool is_in_set) {
  constexpr std::string_view kWord = R"(\pL\p{Nd}_)";
  if (letter == 'w') return is_in_set ? std::string(kWord) : fmt::format("[{}]", kWord);
  if (letter == 'W' && !is_in_set) return fmt::format("[^{}]", kWord);
  if (letter == 'y' || letter == 'Y') return letter == 'y' ? "\\b" : "\\B";
  if (letter == 'Z') return "\\z";
  if (letter == 'b')
    throw Error(R"(in PostgreSQL \b is a backspace; write \y for the edge of a word)");
  if (std::isalnum(static_cast<unsigned char>(letter)) != 0 &&
      std::string_view("dDsSnrtfvAx").find(letter) == std::string_view::npos) {
    throw Error(fmt::format("\\{} is not supported in a regular expression", letter));
  }
  return {'\\', letter};
}

Pattern from_regular(std::string_view regular) {
  Pattern pattern;
  bool is_greedy = false;
  std::size_t set_start = 0;
  for (std::size_t at = 0; at < regular.size(); ++at) {
    const std::string_view rest = regular.substr(at);
    std::size_t taken = 1;
    if (rest.size() > 1 && rest[0] == '\\') {
      pattern.text += escape_for(regular[++at], set_start != 0);
      continue;
    }
    if (set_start != 0) {
      if (rest.starts_with("[:") && rest.find(":]") != std::string_view::npos)
        taken = rest.find(":]") + 2;
      if (rest[0] == ']' && at > set_start) set_start = 0;
    } else if (rest[0] == '[') {
      set_start = at + (rest.starts_with("[^") ? 2 : 1);
    } else if (rest.starts_with("(?")) {
      taken = 2;
    } else if (rest[0] == '{' && rest.find('}') < rest.find(',')) {
      taken = std::min(rest.find('}'), rest.size() - 1) + 1;  // An exact count prefers nothing.
    } else if (std::string_view("*+?}").find(rest[0]) != std::string_view::npos) {
      taken = rest.substr(1).starts_with('?') ? 2 : 1;
      (taken == 2 ? pattern.is_lazy : is_greedy) = true;
    }
    pattern.text += rest.substr(0, taken);
    at += taken - 1;
  }
  // PostgreSQL would have the first of them decide for the whole.
  if (pattern.is_lazy && is_greedy)
    throw Error("a regular expression cannot mix greedy and lazy repeats");
  return pattern;
}

/// `flags` are PostgreSQL's, and L for LIKE. Valid until the next call on this thread.
const RE2& compiled(std::string_view written, std::string_view flags) {
  thread_local std::map<std::string, RE2, std::less<>> known;
  thread_local std::string name;
  name.assign(flags).append(1, '/').append(written);
  if (const auto found = known.find(name); found != known.end() && found->second.ok())
    return found->second;
  const Pattern pattern = flags.starts_with('L') ? from_like(written) : from_regular(written);
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  options.set_longest_match(!pattern.is_lazy);
  options.set_case_sensitive(flags.find('i') == std::string_view::npos);
  constexpr std::size_t kMostKnown = 100;
  if (known.size() >= kMostKnown) known.clear();
  const RE2& made = known.try_emplace(name, pattern.text, options).first->second;
  if (!made.ok())
    throw Error(fmt::format("the pattern {} is not valid: {}", excerpt(written), made.error()));
  return made;
}

/// The pattern is the second argument. The flags, if there are any, are at that index.
const RE2& pattern_of(const Call& x, std::size_t flags_at, std::string_view allowed = "i") {
  const std::string_view flags = x.size() > flags_at ? x.text(flags_at) : "";
  if (flags.find_first_not_of(allowed) != std::string_view::npos)
    throw Error(fmt::format("{} takes only the flags '{}'", x.expr.name, allowed));
  return compiled(x.text(1), flags);
}

/// Goes through the matches in a text, from left to right.
class Matches {
 public:
  Matches(const RE2& pattern, std::string_view text)
      : pattern_(pattern),
        text_(text.empty() ? "" : text),
        groups_(1 + pattern.NumberOfCapturingGroups()) {}

  bool next() {
    if (from_ > text_.size() ||
        !pattern_.Match({text_.data(), text_.size()}, from_, text_.size(), RE2::UNANCHORED,
                        groups_.data(), static_cast<int>(groups_.size()))) {
      return false;
    }
    from_ = end();
    if (start() == end())
      from_ += std::max<std::size_t>(first_characters(text_.substr(from_), 1).size(), 1);
    return true;
  }
  std::size_t start() const { return static_cast<std::size_t>(groups_[0].data() - text_.data()); }
  std::size_t end() const { return start() + groups_[0].size(); }
  Value group(std::size_t at) const {
    if (at >= groups_.size() || groups_[at].data() == nullptr) return {};
    return text_value({groups_[at].data(), groups_[at].size()});
  }
  /// Or the whole match, if the pattern has no groups.
  std::vector<Value> groups() const {
    std::vector<Value> all;
    for (std::size_t at = groups_.size() > 1 ? 1 : 0; at < groups_.size(); ++at)
      all.push_back(group(at));
    return all;
  }

 private:
  const RE2& pattern_;
  std::string_view text_;
  std::vector<re2::StringPiece> groups_;
  std::size_t from_ = 0;
};

Value has_match(const Call& x, const RE2& pattern) {
  return flag_value(RE2::PartialMatch({x[0].chars, x[0].size}, pattern));
}

/// The same LIKE pattern, with a backslash for its escape.
Value like_escape(const Call& x) {
  const std::string_view escape = x.text(1);
  if (length_of(escape) > 1) throw Error("an ESCAPE is one character, or none");
  std::string like;
  bool is_escaped = false;
  for (std::string_view rest = x.text(0); !rest.empty();) {
    const std::string_view letter = first_characters(rest, 1);
    rest.remove_prefix(letter.size());
    const bool escapes = !is_escaped && letter == escape;
    like += escapes ? "\\" : !is_escaped && letter == "\\" ? "\\\\" : letter;
    is_escaped = escapes;
  }
  return x.give(like);
}

Value regexp_match(const Call& x) {
  Matches matches(pattern_of(x, 2), x.text(0));
  return matches.next() ? x.give(matches.groups()) : Value();
}

Value regexp_count(const Call& x) {
  std::int64_t count = 0;
  for (Matches matches(pattern_of(x, 2), x.text(0)); matches.next();) ++count;
  return whole_value(count);
}

Value regexp_replace(const Call& x) {
  const std::string_view text = x.text(0);
  const std::string_view with = x.text(2);
  const bool is_global = x.size() > 3 && x.text(3).find('g') != std::string_view::npos;
  std::string all;
  std::size_t done = 0;
  for (Matches matches(pattern_of(x, 3, "gi"), text); matches.next();) {
    all += text.substr(done, matches.start() - done);
    done = matches.end();
    for (std::size_t at = 0; at < with.size(); ++at) {
      const char next = with[at] == '\\' && at + 1 < with.size() ? with[at + 1] : '\0';
      if (next == '&' || (next >= '1' && next <= '9')) {
        all += matches.group(next == '&' ? 0 : static_cast<std::size_t>(next - '0')).text();
        ++at;
      } else {
        all += with[next == '\\' ? ++at : at];
      }
      check_size(all.size());
    }
    if (!is_global) break;
  }
  return x.give(all.append(text.substr(done)));
}

Value regexp_split(const Call& x) {
  const std::string_view text = x.text(0);
  std::vector<Value> parts;
  std::size_t done = 0;
  for (Matches matches(pattern_of(x, 2), text); matches.next();) {
    // An empty match at an end, or just after another, splits nothing.
    if (matches.start() >= text.size() || matches.end() <= done) continue;
    parts.push_back(text_value(text.substr(done, matches.start() - done)));
    done = matches.end();
  }
  parts.push_back(text_value(text.substr(done)));
  return x.give(parts);
}

}  // namespace

std::span<const Function> pattern_functions() {
  using X = const Call&;
  static constexpr Function kAll[] = {
      {"~~", "text pattern > bool", [](X x) { return has_match(x, compiled(x.text(1), "L")); }},
      {"~~*", "text pattern > bool", [](X x) { return has_match(x, compiled(x.text(1), "Li")); }},
      {"like_escape", "text text > text", like_escape},
      {"~ regexp_like", "text pattern > bool",
       [](X x) { return has_match(x, compiled(x.text(1), "")); }},
      {"~*", "text pattern > bool", [](X x) { return has_match(x, compiled(x.text(1), "i")); }},
      {"regexp_like", "text pattern pattern > bool",
       [](X x) { return has_match(x, pattern_of(x, 2)); }},
      {"regexp_match", "text pattern > text[]", regexp_match},
      {"regexp_match", "text pattern pattern > text[]", regexp_match},
      {"substring", "text pattern > text",
       [](X x) {
         const Value groups = regexp_match(x);
         return groups.is_null ? groups : groups.first[0];
       }},
      {"regexp_substr", "text pattern > text",
       [](X x) {
         Matches matches(pattern_of(x, 2), x.text(0));
         return matches.next() ? matches.group(0) : Value();
       }},
      {"regexp_count", "text pattern > int4", regexp_count},
      {"regexp_replace", "text pattern text > text", regexp_replace},
      {"regexp_replace", "text pattern text pattern > text", regexp_replace},
      {"regexp_split_to_array regexp_split_to_table", "text pattern > text[]", regexp_split},
      {"regexp_split_to_array regexp_split_to_table", "text pattern pattern > text[]",
       regexp_split},
  };
  return kAll;
}

}  // namespace tine::sql
