#include "sql_job.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "tine/detail/plan.hpp"
#include "tine/sql/job.hpp"
#include "tine/sql/one_off.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::test {

std::function<void(Topology&)> job_of(const std::string& script) {
  return [file = sql::JobFile({"job.sql", script}, TINE_SOURCE_DIR "/integration-tests/data")](
             Topology& topology) {
    file.build(topology);
    detail::Access::plan(topology).answer_sql = sql::answer_select;
  };
}

Lines SqlJob::select(const std::string& query) const {
  Lines rows = detail::Access::select(static_cast<const TestDriver&>(*this), query);
  std::ranges::transform(rows, rows.begin(), line_of);
  return rows;
}

std::string line_of(const std::string& object) {
  Lines values;
  for (const auto& field : sql::fields_in(object)) values.push_back(field.value_or("null"));
  return fmt::to_string(fmt::join(values, "|"));
}

Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

std::string data_file(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(TINE_SOURCE_DIR "/integration-tests/sql/data/" + name).rdbuf();
  if (text.str().empty()) throw std::runtime_error("cannot read " + name);
  return text.str();
}

std::string error_of(const std::function<void()>& act) {
  try {
    act();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace tine::test
