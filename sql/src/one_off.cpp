#include "tine/sql/one_off.hpp"

#include <fmt/core.h>

#include "state_input.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/reply_size.hpp"
#include "tine/sql/planner.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::sql {
namespace {

/// By its sort key and then its JSON, how many copies of each row there are.
using Answer = std::map<std::pair<std::string, std::string>, std::int64_t>;

[[noreturn]] void refuse_size() { ReplySize::refuse("add a LIMIT"); }

void collect(const Columns& columns, const Flow& flow, const Result& result, Answer& answer) {
  Selection shown = flow.select(columns, result.columns);
  ColumnList sorted_ids;
  for (const SortColumn& term : result.order) sorted_ids.push_back(term.id);
  add_transform(flow.point, {"answer"},
                row_maker<Row>([&answer, &result, writer = JsonRowWriter(shown.types, shown.slots),
                                sorted = flow.select(columns, sorted_ids), bytes = std::size_t{0}](
                                   const Row& row, Arena& /*arena*/, auto /*emit*/) mutable {
                  std::pair<std::string, std::string> entry;
                  for (std::size_t at = 0; at < sorted.slots.size(); ++at)
                    write_sort_key(sorted.types[at], row.values[sorted.slots[at]],
                                   result.order[at].order, entry.first);
                  writer.write(row.values, entry.second);
                  const std::size_t size = entry.first.size() + entry.second.size();
                  const auto [found, is_new] = answer.try_emplace(std::move(entry));
                  if (is_new && (bytes += size) > 2 * kMaxReplyBytes) refuse_size();
                  if ((found->second += row.weight) != 0) return;
                  bytes -= size;
                  answer.erase(found);
                }));
}

}  // namespace

QueryReply answer_select(const std::string& text, const StateReader& states) {
  const Script script("query", text);
  const std::vector<Statement> statements = parse_script(script);
  if (statements.size() != 1) throw Error("a query is one SELECT");
  Plan plan;
  Declarations declared{.parameter = [](const std::string&) -> Expr {
                          throw Error("a one-off query has no parameters");
                        },
                        .now = floor<Timestamp::duration>(std::chrono::system_clock::now())};
  for (const StateSpec& spec : states.specs) {
    if (!spec.internal)
      declared.inputs[spec.name] = state_input(plan, declared.columns, states, spec);
  }
  Result result = bind_query(declared, statements.front().tree);
  result.columns = with_distinct_names(result.columns);
  Answer answer;
  collect(declared.columns, Planner(plan, declared, "query").stream(result), result, answer);
  states.run(plan);
  QueryReply reply;
  for (const NamedColumn& column : result.columns) reply.columns.push_back(column.name);
  ReplySize size;
  for (const auto& [entry, copies] : answer) {
    for (std::int64_t left = copies; left > 0; --left) {
      if (!size.fits(reply.rows.emplace_back(entry.second))) refuse_size();
    }
  }
  return reply;
}

}  // namespace tine::sql
