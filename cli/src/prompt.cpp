#include "prompt.hpp"

#include <editline/readline.h>
#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <clocale>
#include <csignal>
#include <iostream>

#include "output.hpp"
#include "row_table.hpp"
#include "tables.hpp"
#include "tine/detail/json_read.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/run_file.hpp"
#include "tine/detail/wording.hpp"
#include "tine/sql/job.hpp"
#include "tine/sql/syntax.hpp"

namespace tine::cli {
namespace {

constexpr std::string_view kPromptHelp =
    R"(End a SELECT with a semicolon. If its rows are updated, + marks one that comes and - one that goes.
  \d   lists what there is to select from
  \q   leaves, as Ctrl-D does)";

/// What answers the queries.
class Session {
 public:
  virtual ~Session() = default;
  virtual void select(const std::string& query) = 0;
  virtual void list() = 0;
};

class JobSession final : public Session {
 public:
  explicit JobSession(const Command& command)
      : command_(command), job_(*command.connect, command.tls, command.token, command.job) {}

  void select(const std::string& query) override {
    const detail::QueryReply reply = job_.sql(query, command_.read);
    if (command_.json) return print_reply(reply, "rows");
    std::vector<std::pair<std::string, std::int64_t>> rows;
    for (const std::string& row : reply.rows) rows.emplace_back(row, 1);
    RowTable table(reply.columns, false);
    table.print(rows);
    table.finish(fmt::format(" at txid {}", reply.txid));
  }

  void list() override {
    for (const StateLine& state :
         detail::from_reply_json<Description>(job_.describe(command_.read).rows.at(0)).states)
      print_line(fmt::format("{}: key {}, value {}", state.name, state.key, state.value));
  }

 private:
  const Command& command_;
  detail::QueryClient job_;
};

class FileSession final : public Session {
 public:
  explicit FileSession(const Command& command)
      : command_(command), file_(sql::JobFile::read(command.name)) {
    detail::word_for_sql();
    detail::build_only([&](Topology& topology) { tables_ = file_.tables(topology); },
                       command.words);
  }

  void select(const std::string& query) override {
    std::optional<RowTable> table;
    const auto on_rows = [&](const std::vector<std::pair<std::string, std::int64_t>>& rows) {
      if (table) table->print(rows);
      for (std::size_t at = 0; !table && at < rows.size(); ++at)
        print_line(fmt::format(R"({{"copies":{},"row":{}}})", rows[at].second, rows[at].first));
      check_output(std::fflush(stdout) == 0);
    };
    const auto on_columns = [&](const std::vector<std::string>& columns, bool updates) {
      if (!command_.json) table.emplace(columns, updates);
    };
    detail::try_job(
        [&](Topology& topology) {
          file_.build_trial(topology, {"query", query}, {on_columns, on_rows});
        },
        command_.words);
    if (table) table->finish();
  }

  void list() override {
    for (const auto& [name, columns] : tables_) print_line(fmt::format("{} ({})", name, columns));
  }

 private:
  const Command& command_;
  sql::JobFile file_;
  std::vector<std::pair<std::string, std::string>> tables_;
};

/// Gives lines, from a terminal with editing and history.
class Lines {
 public:
  Lines() {
    if (!is_terminal) return;
    std::setlocale(LC_CTYPE, "");
    // Without SA_RESTART, Ctrl-C ends the read.
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) { was_interrupted = 1; };
    sigaction(SIGINT, &action, nullptr);
    rl_inhibit_completion = 1;
    print_line("Type \\? for help.");
  }

  /// Nothing at the end. Ctrl-C empties `begun`, the statement so far.
  std::optional<std::string> next(std::string& begun) const {
    check_output(std::fflush(stdout) == 0);
    if (std::string line; !is_terminal)
      return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
    was_interrupted = 0;
    const std::unique_ptr<char, void (*)(void*)> line(readline(begun.empty() ? "tine> " : "   -> "),
                                                      std::free);
    if (line) return line.get();
    print_line("");
    begun.clear();
    return was_interrupted != 0 ? std::optional("") : std::nullopt;
  }

  const bool is_terminal = isatty(STDIN_FILENO) != 0;

 private:
  static inline volatile std::sig_atomic_t was_interrupted = 0;
};

void answer(Session& session, const std::string& text) {
  if (text == "\\?" || text == "help") {
    print_line(kPromptHelp);
  } else if (text == "\\d" || text == "\\dt") {
    session.list();
  } else if (!text.starts_with('\\')) {
    for (const std::string& query : sql::split_statements(text)) session.select(query);
  } else {
    throw Error("there is no such command; \\? lists them");
  }
}

void converse(Session& session) {
  const Lines lines;
  std::string begun;
  while (const auto line = lines.next(begun)) {
    const std::string text = boost::trim_copy(begun += *line + '\n');
    if (text == "\\q" || text == "exit" || text == "quit") return;
    if (!text.empty() && text != "help" && !text.starts_with('\\') && !sql::is_complete(text))
      continue;
    begun.clear();
    if (text.empty()) continue;
    try {
      if (lines.is_terminal) add_history(text.c_str());
      answer(session, text);
    } catch (const Error& error) {
      if (!lines.is_terminal) throw;
      std::fflush(stdout);
      fmt::print(stderr, "{}\n", error.what());
    }
  }
  answer(session, boost::trim_copy(begun));
}

}  // namespace

void run_prompt(const Command& command) {
  std::unique_ptr<Session> session;
  if (command.connect) {
    session = std::make_unique<JobSession>(command);
  } else {
    session = std::make_unique<FileSession>(command);
  }
  command.query ? answer(*session, boost::trim_copy(*command.query)) : converse(*session);
}

}  // namespace tine::cli
