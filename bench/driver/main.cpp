// Runs benchmarks on the broker in TINE_TEST_KAFKA. scripts/bench starts both.
#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "benchmarks.hpp"
#include "tine/formats/json.hpp"

namespace tine::bench {
namespace {

// What Google Benchmark prints.
struct Case {
  std::string name;
  double real_time;
};
BOOST_DESCRIBE_STRUCT(Case, (), (name, real_time))

struct Cases {
  std::vector<Case> benchmarks;
};
BOOST_DESCRIBE_STRUCT(Cases, (), (benchmarks))

Figures hot_paths(Session& /*session*/) {
  Child program({"hot-paths", "--benchmark_format=json"});
  program.wait();
  const std::string printed = read_file(program.stdout_path());
  const Cases cases = json<Cases>().decode({.value = printed});
  Figures figures;
  std::vector<double> tiny_batches;
  for (const auto& [name, ns] : cases.benchmarks) {
    figures.push_back({"hot-paths/" + name.substr(0, name.find("/iterations")), {{"ns", ns}}});
    if (name.starts_with("tiny_batch")) tiny_batches.push_back(ns);
  }
  const auto ns_of = [&](const std::string& wanted) {
    for (const auto& [name, ns] : cases.benchmarks) {
      if (name == wanted) return ns;
    }
    throw Error("hot-paths has no case " + wanted);
  };
  figures.push_back({"hot-paths/avro",
                     {{"reads_times_json", ns_of("json_decode") / ns_of("avro_decode")},
                      {"writes_times_json", ns_of("json_encode") / ns_of("avro_encode")}},
                     "both at least 1"});
  figures.push_back({"hot-paths/tiny_batch",
                     {{"large_times_small", tiny_batches.at(1) / tiny_batches.at(0)}},
                     "large_times_small about 1"});
  return figures;
}

Figures metrics_cost(Session& session) {
  Child program({"metrics-cost", std::to_string(session.records / 10)});
  program.wait();
  std::ifstream printed(program.stdout_path());
  Figures figures;
  std::string name;
  for (double rate = 0, low = 0, ratio = 0, high = 0;
       printed >> name >> rate >> low >> ratio >> high;) {
    figures.push_back(
        {"metrics/" + name,
         {{"rate_without", rate}, {"ratio", ratio}, {"ratio_p25", low}, {"ratio_p75", high}},
         "ratio above 0.98"});
  }
  return figures;
}

const std::map<std::string, std::function<Figures(Session&)>> kBenchmarks{
    {"words", [](Session& session) { return throughput(kWords, session); }},
    {"spend", [](Session& session) { return throughput(kSpend, session); }},
    {"hot-items", [](Session& session) { return throughput(kHotItems, session); }},
    {"relay", relay_throughput},
    {"joins", [](Session& session) { return cost_of_a_record(kAdAttribution, session); }},
    {"timers", [](Session& session) { return cost_of_a_record(kFraudVelocity, session); }},
    {"sql", sql_twins},
    {"queryable", queryable},
    {"latency", latency},
    {"query-cost", query_cost},
    {"memory", memory},
    {"idle", idle},
    {"nexmark", nexmark_queries},
    {"hot-paths", hot_paths},
    {"metrics", metrics_cost},
    {"two-workers", two_workers},
    {"many-workers", many_workers},
    {"failover", failover},
    {"cluster-restart", cluster_restart},
    {"partitions", many_partitions},
    {"ten-times", ten_times},
    {"beyond-memory", beyond_memory},
    {"surges", surges},
    {"restart", restart}};

/// Prints one figure, with the median of each value over its rounds.
void print(const Figures& rounds) {
  const Figure& figure = rounds.front();
  std::string line = fmt::format(R"({{"figure":"{}")", figure.name);
  for (std::size_t index = 0; index < figure.values.size(); ++index) {
    std::vector<double> values;
    for (const Figure& round : rounds) values.push_back(round.values[index].second);
    const double median = percentile(values, 50);
    const double steps = std::abs(median) < 100 ? 1000 : 1;
    line +=
        fmt::format(R"(,"{}":{})", figure.values[index].first, std::round(median * steps) / steps);
  }
  if (!figure.target.empty()) line += fmt::format(R"(,"target":"{}")", figure.target);
  fmt::print("{}}}\n", line);
  std::fflush(stdout);
}

void run(std::int64_t records, int rounds, const Words& names) {
  Session session(records);
  std::map<std::string, Figures> measured;
  for (int round = 1; round <= rounds; ++round) {
    if (rounds > 1) fmt::print(stderr, "Round {} of {}\n", round, rounds);
    session.next_round();
    for (const std::string& name : names) {
      for (const Figure& figure : kBenchmarks.at(name)(session)) {
        measured[figure.name].push_back(figure);
        if (round == rounds) print(measured[figure.name]);
      }
    }
  }
}

}  // namespace
}  // namespace tine::bench

int main(int argc, char** argv) {
  if (argc < 4) {
    fmt::print(stderr, "usage: tine-bench RECORDS ROUNDS NAME...; see scripts/bench --help\n");
    return 2;
  }
  try {
    tine::bench::run(std::stoll(argv[1]), std::stoi(argv[2]), {argv + 3, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "tine-bench: {}\n", error.what());
    return 1;
  }
}
