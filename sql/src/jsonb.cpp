#include "jsonb.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/json_write.hpp"

namespace tine::sql::jsonb {
namespace {

using Members = std::vector<std::pair<std::string, std::string>>;

JsonParser& thread_parser() {
  thread_local JsonParser parser;
  return parser;
}

/// Just after the string that begins at `at`.
std::size_t string_end(std::string_view json, std::size_t at) {
  for (++at; json.at(at) != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
  return at + 1;
}

std::size_t value_end(std::string_view json, std::size_t at) {
  for (int depth = 0; at < json.size();) {
    const char letter = json[at];
    const bool closes = letter == ']' || letter == '}';
    if (depth == 0 && (closes || letter == ',' || letter == ':')) break;
    depth += (letter == '[' || letter == '{' ? 1 : 0) - (closes ? 1 : 0);
    at = letter == '"' ? string_end(json, at) : at + 1;
  }
  return at;
}

/// One that has too many digits for a numeric stays as it is.
std::string number_text(const JsonNode& node) try {
  return json_decimal(node).to_string();
} catch (const Error&) {
  const std::string_view written = json_number_text(node);
  if (written.find_first_not_of("0123456789+-.eE") != std::string_view::npos) throw;
  return std::string(written);
}

}  // namespace

std::string of_node(const JsonNode& node) {
  switch (json_kind(node)) {
    case JsonKind::null:
      return "null";
    case JsonKind::boolean:
      return json_bool(node) ? "true" : "false";
    case JsonKind::number:
      return number_text(node);
    case JsonKind::string:
      return of_string(json_string(node));
    case JsonKind::array: {
      std::vector<std::string> elements;
      json_array(
          node,
          [](const JsonNode& item, void* all) {
            static_cast<std::vector<std::string>*>(all)->push_back(of_node(item));
          },
          &elements);
      return of_elements(elements);
    }
    case JsonKind::object:
      break;
  }
  Members members;
  json_object(
      node,
      [](const JsonNode& entry, void* all) {
        static_cast<Members*>(all)->emplace_back(json_key(entry), of_node(entry));
      },
      &members);
  return of_members(std::move(members));
}

std::string of_text(std::string_view json) {
  std::string spelt;
  thread_parser().parse(
      json, JsonParser::Writer::anyone,
      [](const JsonNode& root, void* out) { *static_cast<std::string*>(out) = of_node(root); },
      &spelt);
  return spelt;
}

std::string of_string(std::string_view text) {
  std::string json;
  write_json_string(text, json);
  return json;
}

std::string of_members(Members members) {
  std::ranges::stable_sort(members, {}, [](const auto& member) {
    return std::pair(member.first.size(), std::string_view(member.first));
  });
  std::vector<std::string> entries;
  for (std::size_t at = 0; at < members.size(); ++at) {
    if (at + 1 == members.size() || members[at + 1].first != members[at].first)
      entries.push_back(of_string(members[at].first) + ": " + members[at].second);
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

std::string of_elements(const std::vector<std::string>& elements) {
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

std::string identity_of(std::string_view json) {
  std::string identity;
  for (std::size_t at = 0; at < json.size();) {
    const bool is_digit = json[at] >= '0' && json[at] <= '9';
    const std::size_t end = json[at] == '"' ? string_end(json, at)
                            : is_digit      ? value_end(json, at)
                                            : at + 1;
    std::string_view piece = json.substr(at, end - at);
    if (is_digit && piece.find('.') != std::string_view::npos &&
        piece.find_first_of("eE") == std::string_view::npos) {
      piece = piece.substr(0, piece.find_last_not_of('0') + 1);
      if (piece.ends_with('.')) piece.remove_suffix(1);
    }
    identity += piece;
    at = end;
  }
  return identity;
}

std::string_view kind_of(std::string_view json) {
  switch (json.at(0)) {
    case '{':
      return "object";
    case '[':
      return "array";
    case '"':
      return "string";
    case 't':
    case 'f':
      return "boolean";
    case 'n':
      return "null";
    default:
      return "number";
  }
}

std::vector<std::string_view> parts_of(std::string_view json) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 1; at + 1 < json.size(); at += parts.back().size() + 2)
    parts.push_back(json.substr(at, value_end(json, at) - at));
  return parts;
}

std::string text_of(std::string_view json) {
  if (!json.starts_with('"')) return std::string(json);
  if (json.find('\\') == std::string_view::npos)
    return std::string(json.substr(1, json.size() - 2));
  return thread_parser().parse<std::string>(json);
}

std::optional<std::string_view> member(std::string_view json, std::string_view key) {
  if (!json.starts_with('{')) return std::nullopt;
  const std::string wanted = of_string(key);
  const std::vector<std::string_view> parts = parts_of(json);
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
    if (parts[at] == wanted) return parts[at + 1];
  }
  return std::nullopt;
}

std::optional<std::string_view> element(std::string_view json, std::int64_t index) {
  if (!json.starts_with('[')) return std::nullopt;
  const std::vector<std::string_view> parts = parts_of(json);
  if (index < 0) index += std::ssize(parts);
  if (index < 0 || index >= std::ssize(parts)) return std::nullopt;
  return parts[static_cast<std::size_t>(index)];
}

bool contains(std::string_view whole, std::string_view part, bool is_outermost) {
  const auto has_element = [&](std::string_view wanted) {
    return std::ranges::any_of(parts_of(whole),
                               [&](std::string_view one) { return contains(one, wanted, false); });
  };
  if (part.starts_with('['))
    return whole.starts_with('[') && std::ranges::all_of(parts_of(part), has_element);
  if (!part.starts_with('{')) {
    return is_outermost && whole.starts_with('[') ? has_element(part)
                                                  : identity_of(whole) == identity_of(part);
  }
  const std::vector<std::string_view> wanted = parts_of(part);
  for (std::size_t at = 0; at + 1 < wanted.size(); at += 2) {
    const auto found = member(whole, text_of(wanted[at]));
    if (!found || !contains(*found, wanted[at + 1], false)) return false;
  }
  return whole.starts_with('{');
}

}  // namespace tine::sql::jsonb
