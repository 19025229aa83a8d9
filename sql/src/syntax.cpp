#include "tine/sql/syntax.hpp"

#include <fmt/core.h>
#include <pg_query.h>

#include <boost/json.hpp>
#include <map>
#include <memory>

#include "tine_clauses.hpp"
#include "tokens.hpp"

namespace tine::sql {
namespace {

namespace json = boost::json;

/// The parser's own recursion has no limit, and is at most as deep as a statement is long.
constexpr std::string_view kTooDeep =
    "the statement is nested too deeply; the limit is about 100 levels";
constexpr std::size_t kMaxTokens = 20'000;
/// Of the tree as JSON, in which an operator takes two levels and a call three.
constexpr std::size_t kMaxTreeDepth = 400;
constexpr std::size_t kMaxAddedAliases = 100;

/// One statement's tokens as a text for the parser.
class Respelt {
 public:
  Respelt(const Script& script, const Tokens& tokens) : script_(script), tokens_(tokens) {
    for (const Token& token : tokens) {
      starts_.push_back(text_.size());
      text_ += token.text + ' ';
    }
    const PgQueryParseResult result = pg_query_parse(text_.c_str());
    const std::shared_ptr<void> freed(nullptr, [&](void*) { pg_query_free_parse_result(result); });
    if (result.error == nullptr) {
      tree_ = result.parse_tree;
    } else {
      failure = result.error->message;
      failed_offset_ = offset_of_cursor(text_, result.error->cursorpos);
    }
  }

  std::size_t failed_token() const { return token_at(failed_offset_); }

  [[noreturn]] void refuse() const {
    const Token& token = tokens_[failed_token()];
    if (failure.starts_with("memory exhausted")) fail_at({&script_, token.offset}, kTooDeep);
    if (failed_offset_ >= text_.size())
      fail_at({&script_, token.offset + token.text.size()}, "the statement ends too early");
    // A string may be an address with a password.
    const std::string what =
        token.text.ends_with('\'') ? failure.substr(0, failure.find(" at or near")) : failure;
    fail_at({&script_, token.offset},
            what + (token.is(":")        ? "; write a parameter as $name"
                    : token.is("create") ? "; end the statement before it with a semicolon"
                                         : ""));
  }

  Node tree() const {
    json::error_code too_deep;
    json::parse_options options;
    options.max_depth = kMaxTreeDepth;
    const json::value all = json::parse(tree_, too_deep, {}, options);
    const Place start{&script_, tokens_.front().offset};
    if (too_deep) fail_at(start, kTooDeep);
    Node node = convert(all.at("stmts").at(0).at("stmt"));
    inherit_places(node, start);
    return node;
  }

  std::string failure;

 private:
  std::size_t token_at(std::size_t offset) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) -
           1;
  }

  static void inherit_places(Node& node, const Place& above) {
    if (node.place.script == nullptr) node.place = above;
    for (Node& child : node.children) inherit_places(child, node.place);
  }

  Node convert(const json::value& value) const {
    Node node{.is_present = true};
    if (const json::object* const object = value.if_object()) {
      if (object->size() == 1 && std::isupper(object->begin()->key().front()) != 0)
        return convert_wrapped(object->begin()->key(), object->begin()->value());
      for (const auto& [name, field] : *object) {
        if (name != "location") {
          node.children.emplace_back(convert(field)).name = name;
        } else if (field.as_int64() >= 0) {
          node.place = {&script_,
                        tokens_[token_at(static_cast<std::size_t>(field.as_int64()))].offset};
        }
      }
    } else if (value.is_array()) {
      for (const json::value& item : value.get_array()) node.children.push_back(convert(item));
    } else {
      node.text = value.is_string() ? std::string(value.get_string()) : json::serialize(value);
    }
    for (const Node& child : node) {
      if (node.place.script == nullptr) node.place = child.place;
    }
    return node;
  }

  Node convert_wrapped(std::string_view kind, const json::value& value) const {
    Node node = convert(value);
    if (kind == "List") {
      node.children = std::vector(node["items"].children);
    } else if (kind == "String" || kind == "Integer" || kind == "Float" || kind == "Boolean") {
      node.text = node.children.empty() ? "" : node.at(0).text;
    } else if (kind == "A_Const") {
      // Its `name` is the field that holds it, so its one child is named by its type.
      Node& held = node.children.at(0);
      if (!held.children.empty()) held.text = held.at(0).text;
      if (held.name == "ival" && held.text.empty()) held.text = unwritten_integer(value);
    }
    node.kind = kind;
    return node;
  }

  /// Version 15 of the library writes no integer below 1.
  std::string unwritten_integer(const json::value& constant) const {
    const json::value* const location = constant.get_object().if_contains("location");
    if (location == nullptr || location->as_int64() < 0) return "0";
    std::size_t at = token_at(static_cast<std::size_t>(location->as_int64()));
    if (!tokens_[at].is("-")) return "0";
    while (std::isdigit(static_cast<unsigned char>(tokens_.at(at).text.front())) == 0) ++at;
    return "-" + tokens_[at].text;
  }

  const Script& script_;
  const Tokens& tokens_;
  std::string text_;
  std::vector<std::size_t> starts_;
  std::string tree_;
  std::size_t failed_offset_ = 0;
};

/// Before version 16, a subquery in FROM needs an alias. Returns whether one begins at `at`.
bool add_alias(Tokens& tokens, std::size_t at, std::size_t number) {
  const auto before = [&](std::string_view word) { return tokens[at - 1].is(word); };
  if (at == 0 || !tokens[at].is("(") ||
      !(before("from") || before("join") || before(",") || before("lateral") || before("("))) {
    return false;
  }
  for (int depth = 0; at < tokens.size(); ++at) {
    depth += (tokens[at].is("(") ? 1 : 0) - (tokens[at].is(")") ? 1 : 0);
    if (depth > 0) continue;
    const Token alias{fmt::format("\"subquery {}\"", number), tokens[at].offset};
    tokens.insert(tokens.begin() + static_cast<std::ptrdiff_t>(at) + 1, alias);
    return true;
  }
  return false;
}

Statement parse_statement(const Script& script, const Tokens& written) {
  if (written.size() > kMaxTokens) {
    fail_at({&script, written.front().offset},
            fmt::format("a statement may have at most {} words and signs", kMaxTokens));
  }
  Statement statement;
  for (const Token& token : written) statement.words += token.text + ' ';
  Tokens tokens = lift_clauses(script, written, statement.creates);
  for (std::size_t aliases = 1, latest = 0;; ++aliases) {
    const Respelt parsed(script, tokens);
    if (parsed.failure.empty()) {
      statement.tree = parsed.tree();
      statement.tree.place = {&script, written.front().offset};
      return statement;
    }
    const std::size_t at = parsed.failed_token();
    if (aliases > kMaxAddedAliases || std::exchange(latest, at) == at ||
        !add_alias(tokens, at, aliases))
      parsed.refuse();
  }
}

}  // namespace

const Node& Node::operator[](std::string_view field) const {
  static const Node kAbsent;
  const auto found = std::ranges::find(children, field, &Node::name);
  return found == children.end() ? kAbsent : *found;
}

void Node::allow_only(std::initializer_list<std::string_view> fields) const {
  static const std::map<std::string_view, std::string_view> kClauses{
      {"intoClause", "SELECT INTO"},
      {"lockingClause", "FOR UPDATE"},
      {"windowClause", "a WINDOW clause"},
      {"recursive", "WITH RECURSIVE"},
      {"replace", "OR REPLACE"},
      {"if_not_exists", "IF NOT EXISTS"},
      {"schemaname", "a name with a schema"},
      {"func_variadic", "VARIADIC"},
      {"collClause", "COLLATE"},
      {"agg_order", "ORDER BY in this call"},
      {"agg_filter", "FILTER on this function"},
      {"agg_distinct", "DISTINCT in this call"},
      {"agg_star", "* in this call"},
      {"agg_within_group", "WITHIN GROUP on this function"}};
  for (const Node& child : children) {
    if (std::ranges::count(fields, child.name) > 0) continue;
    const auto known = kClauses.find(child.name);
    child.fail(known != kClauses.end()
                   ? fmt::format("{} is not supported", known->second)
                   : fmt::format("this clause ({}) is not supported", child.name));
  }
}

std::vector<Statement> parse_script(const Script& script) {
  std::vector<Statement> statements;
  Tokens tokens = scan_tokens(script);
  tokens.push_back({";"});
  Tokens written;
  for (Token& token : tokens) {
    if (!token.is(";")) {
      written.push_back(std::move(token));
    } else if (!written.empty()) {
      statements.push_back(parse_statement(script, std::exchange(written, {})));
    }
  }
  return statements;
}

}  // namespace tine::sql
