#include "tine_clauses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <utility>

namespace tine::sql {
namespace {

bool is_word(const Token& token) {
  const auto first = static_cast<unsigned char>(token.text.front());
  return std::isalpha(first) != 0 || first == '_' || first == '"' || first >= 0x80;
}

class Lifter {
 public:
  Lifter(const Script& script, const Tokens& written) : script_(script), written_(written) {}

  Tokens lift(Statement::Creates& creates) {
    creates = lift_heading();
    while (at_ < written_.size()) {
      const Token& token = written_[at_];
      const bool is_column_list = creates == Statement::Creates::source && depth_ == 1;
      const bool begins_column = is_column_list && (out_.back().is("(") || out_.back().is(","));
      if (is_column_list && (token.is(",") || token.is(")")) && std::exchange(in_watermark_, false))
        add({")", ")"});
      if (begins_column && follows({"watermark", "for"})) {
        lift_watermark();
      } else if (is_column_list && !begins_column && !in_watermark_ && token.is("metadata")) {
        lift_metadata();
      } else if (follows({"for", "system_time"})) {
        lift_as_of();
      } else if (token.text.starts_with('$') && !token.text.substr(1).ends_with('$')) {
        lift_parameter();
      } else {
        refuse_own_call();
        refuse_foreign_join();
        refuse_foreign_spelling();
        depth_ += (token.is("(") ? 1 : 0) - (token.is(")") ? 1 : 0);
        copy();
      }
    }
    return std::move(out_);
  }

 private:
  const Token& ahead(std::size_t by = 0) const {
    return at_ + by < written_.size() ? written_[at_ + by] : end_;
  }
  bool follows(std::initializer_list<std::string_view> words) const {
    std::size_t by = 0;
    return std::ranges::all_of(words, [&](std::string_view word) { return ahead(by++).is(word); });
  }
  void expect(bool holds, std::string_view what) const {
    if (!holds) fail_at({&script_, ahead().offset}, what);
  }
  void add(std::initializer_list<std::string_view> texts) {
    for (const std::string_view text : texts) out_.push_back({std::string(text), ahead().offset});
  }
  void add_call(std::string_view function) { add({fmt::format("\"{}\"", function), "("}); }
  void copy() { out_.push_back(written_.at(at_++)); }

  Statement::Creates lift_heading() {
    using enum Statement::Creates;
    expect(!follows({"create", "table"}),
           "write CREATE SOURCE for input, and CREATE SINK for output");
    for (const auto& [word, stand_in, creates] :
         {std::tuple("source", "TABLE", source), std::tuple("sink", "VIEW", sink),
          std::tuple("parameter", "DOMAIN", parameter)}) {
      if (!follows({"create", word})) continue;
      copy();
      add({stand_in});
      ++at_;
      return creates;
    }
    return other;
  }

  void lift_watermark() {
    expect(ahead(3).is("as"), "write WATERMARK FOR column AS column - INTERVAL '1 second'");
    add({"CHECK", "("});
    add_call(kWatermarkCall);
    at_ += 2;
    copy();
    add({","});
    ++at_;
    in_watermark_ = true;
  }

  void lift_metadata() {
    add({"DEFAULT"});
    add_call(kMetadataCall);
    ++at_;
    if (ahead().is("from")) {
      ++at_;
      expect(ahead().text.starts_with('\''), "write METADATA FROM 'key', with the name in quotes");
      copy();
    }
    add({")"});
  }

  /// An alias may follow the clause, but must come before a TABLESAMPLE.
  void lift_as_of() {
    constexpr std::string_view kForm = "write FOR SYSTEM_TIME AS OF and then a column, or now()";
    expect(follows({"for", "system_time", "as", "of"}), kForm);
    const auto clause = static_cast<std::ptrdiff_t>(out_.size());
    add({"TABLESAMPLE"});
    add_call(kAsOfCall);
    at_ += 4;
    for (bool has_more = true; has_more;) {
      expect(is_word(ahead()), kForm);
      copy();
      if ((has_more = ahead().is("."))) copy();
    }
    if (follows({"(", ")"})) {
      copy();
      copy();
    }
    add({")"});
    if (ahead().is("on") || ahead().is("using") || !is_word(ahead())) return;
    if (ahead().is("as")) ++at_;
    expect(is_word(ahead()), "expected an alias");
    out_.insert(out_.begin() + clause, written_[at_++]);
  }

  void lift_parameter() {
    std::string name = ahead().text.substr(1);
    const bool is_named = name.empty();
    if (is_named) {
      expect(is_word(ahead(1)) && ahead(1).offset == ahead().offset + 1 &&
                 ahead(1).text.find_first_of("\"'") == std::string::npos,
             "write a parameter as $name");
      name = boost::to_lower_copy(ahead(1).text);
    }
    add_call(kParameterCall);
    add({"'" + name + "'", ")"});
    at_ += is_named ? 2 : 1;
  }

  /// The binder counts on the arguments that these calls are given here.
  void refuse_own_call() const {
    if (!ahead(1).is("(")) return;
    for (const auto call : {kWatermarkCall, kMetadataCall, kAsOfCall, kParameterCall})
      expect(ahead().text != fmt::format("\"{}\"", call), "there is no function of this name");
  }

  /// PostgreSQL would take the word for an alias.
  void refuse_foreign_join() const {
    if (at_ == 0 || written_[at_ - 1].is("as") || written_[at_ - 1].is("from") ||
        !(ahead(1).is("join") || ahead(1).is("left"))) {
      return;
    }
    expect(!ahead().is("asof"), "write JOIN ... FOR SYSTEM_TIME AS OF for an as-of join");
    expect(!ahead().is("semi") && !ahead().is("anti"), "write WHERE EXISTS or WHERE NOT EXISTS");
  }

  /// Those of Flink and MySQL, which would be bare syntax errors.
  void refuse_foreign_spelling() const {
    expect(!follows({"table", "("}) && !follows({"descriptor", "("}),
           "write a window as TUMBLE(bids, at, INTERVAL '1 minute'), with no TABLE or DESCRIPTOR");
    expect(!follows({"not", "enforced"}), "leave out NOT ENFORCED");
    expect(!follows({"try_cast", "("}),
           "there is no TRY_CAST; test the text first, as in CASE WHEN t ~ '^[0-9]+$' THEN "
           "t::bigint END");
    expect(!follows({"array", "<"}), "write an array's type as integer[]");
    expect(!follows({"row", "<"}), "declare a record with CREATE TYPE name AS (fields)");
    expect(!follows({"with", "("}) || !ahead(2).text.starts_with('\''),
           "write an option's name without quotes, as in format = 'json'");
    expect(!ahead().text.starts_with('`'), "put a name in double quotes, not in backticks");
    expect(!is_word(ahead()) || ahead().text[0] == '"' ||
               ahead().text.find("\u00a0") == std::string::npos,
           "this has a no-break space in it; replace that with a space");
  }

  const Script& script_;
  const Tokens& written_;
  const Token end_{";", written_.back().offset};
  Tokens out_;
  std::size_t at_ = 0;
  int depth_ = 0;
  bool in_watermark_ = false;
};

}  // namespace

Tokens lift_clauses(const Script& script, const Tokens& written, Statement::Creates& creates) {
  return Lifter(script, written).lift(creates);
}

}  // namespace tine::sql
