#include "job_test.hpp"

#include <fmt/core.h>

#include <boost/json.hpp>

namespace tine::test {

namespace json = boost::json;

Description::Description(const std::string& text) {
  const json::value job = json::parse(text);
  txid = job.at("txid").to_number<TxId>();
  for (const json::value& partition : job.at("offsets").as_array()) {
    const std::int64_t offset = partition.at("next_offset").as_int64();
    offsets[partition.at("partition").to_number<int>()] = offset;
    consumed += offset;
  }
  for (const auto& counter : job.at("counters").as_object()) {
    counters[counter.key()] = counter.value().as_int64();
  }
  for (const json::value& order : job.at("interventions").as_array()) {
    interventions.emplace_back(order.as_string());
  }
}

LiveJob::LiveJob(const Words& command, const std::string& listen)
    : Process(command + Words{"--listen", listen}),
      address_(await("listening for queries on ")),
      client_(detail::parse_endpoint(address_)) {}

Description LiveJob::describe() { return Description(client_.describe({}).rows.at(0)); }

void LiveJob::await_commit(const std::string& record) {
  try {
    client_.describe({.after = {record}, .timeout = std::chrono::minutes(2)});
  } catch (const Error& error) {
    throw Error(fmt::format("{}\n{}", error.what(), err()));
  }
}

Outcome LiveJob::tine(const std::string& verb, const Words& words) const {
  return run(Words{"tine", verb, "--connect", address_} + words);
}

std::string row(std::int64_t id, const std::string& key, const std::string& text) {
  return fmt::format(R"({{"id":{},"key":"{}","text":"{}"}})", id, key, text);
}

std::int64_t number_in(const std::string& text, const std::string& member) {
  return json::parse(text).at(member).as_int64();
}

std::string string_in(const std::string& text, const std::string& member) {
  return std::string(json::parse(text).at(member).as_string());
}

Words offered_command(const Outcome& stopped) {
  const std::string lead = ", run:\n";
  const std::size_t at = stopped.err.find(lead);
  if (at == std::string::npos) throw Error("no command is offered in:\n" + stopped.err);
  return {"/bin/sh", "-c", "exec " + lines_of(stopped.err.substr(at + lead.size())).at(0)};
}

void expect_failure(const Outcome& outcome, const Words& sayings, int code) {
  EXPECT_EQ(outcome.code, code) << outcome.err;
  for (const std::string& saying : sayings) EXPECT_THAT(outcome.err, testing::HasSubstr(saying));
}

Words JobTest::word_count(const std::string& address) const {
  return {"word-count", "run", "--data", data, "--source", "sentences=" + address};
}

Words JobTest::test_job(const std::string& job, const std::string& address) const {
  return {"test-job", "run", "--data", data, "--param", "job=" + job, "--source", "in=" + address};
}

Words JobTest::rows_job(const std::string& in, const std::string& out) const {
  return test_job("rows", in) + Words{"--sink", "out=" + out};
}

std::string JobTest::input(const std::vector<std::string>& lines) const {
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  // The name needs quoting in a shell.
  const std::string path = scratch / "the job's input";
  append_file(path, text);
  return "file:" + path;
}

Description JobTest::describe() const {
  return Description(output_of({"tine", "dump", "--data", data}));
}

Totals JobTest::dump(const std::string& state) const {
  Totals totals;
  for (const std::string& line : lines_of(output_of({"tine", "dump", "--data", data, state}))) {
    const json::value entry = json::parse(line);
    EXPECT_TRUE(totals.emplace(entry.at("key").as_string(), entry.at("value").as_int64()).second)
        << "twice: " << line;
  }
  return totals;
}

Outcome JobTest::catch_up(const Words& command) {
  Outcome outcome = run(command + Words{"--until-caught-up"});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  return outcome;
}

}  // namespace tine::test
