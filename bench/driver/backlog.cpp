#include <fmt/core.h>

#include "bare_consumer.hpp"
#include "benchmarks.hpp"
#include "queries.hpp"

namespace tine::bench {
namespace {

const Words kToTheEnd{"--until-caught-up", "--close-windows"};
constexpr auto kWithinBudget = "of_budget at most 1.2";

/// The rate of a program that has no engine, and prints how many records it has read.
double bare_rate(const Words& command, std::int64_t records) {
  Child program(command);
  const Usage usage = program.wait();
  if (std::stoll(read_file(program.stdout_path())) != records) {
    throw std::runtime_error(command[0] + " did not find the records that were sent");
  }
  return records / usage.seconds;
}

double bare_rate(const test::KafkaTopic& topic, std::int64_t records) {
  return bare_rate({"bare-reader", topic.broker(), topic.name()}, records);
}

/// The job's rate against the bare reader's, and against `floor`, a bare job's.
Figure against_bare(const Workload& workload, Session& session, double floor, std::string target) {
  const std::int64_t records = session.records;
  const double bare = bare_rate(session.topic(workload.input, records), records);
  const double rate = session.rate(workload, records);
  return {workload.name,
          {{"of_bare", rate / bare},
           {"records_per_s", rate},
           {"bare_records_per_s", bare},
           {"cpu_ns_per_record", session.run(workload, records).cpu_seconds * 1e9 / records},
           {"of_floor", rate / floor},
           {"floor_of_bare", floor / bare}},
          std::move(target)};
}

}  // namespace

const test::KafkaTopic& Session::topic(const Input& input, std::int64_t size) {
  const auto [found, is_new] = topics_.try_emplace({&input, size}, kPartitions);
  if (is_new) {
    fmt::print(stderr, "Filling a topic with {} {}\n", size, input.source);
    input.fill(found->second, size);
    bare_rate(found->second, size);  // Warms the broker up.
  }
  return found->second;
}

Usage Session::run(const Workload& workload, std::int64_t size, const std::string& memory) {
  const std::tuple key(std::string(workload.name), workload.is_sql, size, memory);
  if (runs_.contains(key)) return runs_[key];
  const Job job(workload, topic(workload.input, size));
  Words command = job.command(kToTheEnd);
  if (!memory.empty()) command.push_back("--memory=" + memory);
  const Usage usage = Child(command).wait();
  check(job, workload, size);
  return runs_[key] = usage;
}

double Session::rate(const Workload& workload, std::int64_t size, const std::string& memory) {
  return size / run(workload, size, memory).seconds;
}

Digest Session::expected(const Workload& workload, std::int64_t size) {
  const auto [found, is_new] = expected_.try_emplace({workload.model, size});
  if (is_new) found->second = workload.model(size);
  return found->second;
}

void Session::check(const Job& job, const Workload& workload, std::int64_t size) {
  if (job.result() != expected(workload, size)) {
    throw std::runtime_error(fmt::format("{} is wrong for {} records", workload.name, size));
  }
}

Figures throughput(const Workload& workload, Session& session) {
  const test::KafkaTopic& input = session.topic(workload.input, session.records);
  const double floor =
      bare_rate({"bare-job", input.broker(), input.name(), workload.name}, session.records);
  return {against_bare(workload, session, floor,
                       &workload == &kWords ? "of_bare at least 0.7" : "of_bare at least 0.55")};
}

Figures relay_throughput(Session& session) {
  const test::KafkaTopic& input = session.topic(kRelay.input, session.records);
  const test::KafkaTopic parsed(kPartitions);
  const test::KafkaTopic copied(kPartitions);
  const double bare_relay =
      bare_rate({"bare-relay", input.broker(), input.name(), copied.name()}, session.records);
  const double floor = bare_rate(
      {"bare-relay", input.broker(), input.name(), parsed.name(), "--parse"}, session.records);
  Figure figure =
      against_bare(kRelay, session, floor, "of_bare at least 0.45, of_bare_relay at least 0.9");
  figure.values.emplace_back("of_bare_relay", session.rate(kRelay, session.records) / bare_relay);
  figure.values.emplace_back("floor_of_bare_relay", floor / bare_relay);
  return {figure};
}

Figures cost_of_a_record(const Workload& workload, Session& session) {
  const std::int64_t size = session.records / 5;
  const double read = static_cast<double>(size * (workload.also_as != nullptr ? 2 : 1));
  const Usage usage = session.run(workload, size);
  const double cost = usage.cpu_seconds / read;
  const double usual = session.run(kSpend, session.records).cpu_seconds / session.records;
  return {{workload.name,
           {{"cpu_times_spend", cost / usual},
            {"cpu_ns_per_record", cost * 1e9},
            {"records_per_s", read / usage.seconds},
            {"peak_mib", usage.peak_mib}},
           "half the CPU time of Tine 0.1.0"}};
}

Figures sql_twins(Session& session) {
  Figures figures;
  for (const Workload* workload : {&kWords, &kSpend, &kHotItems, &kRelay}) {
    Workload twin = *workload;
    twin.is_sql = true;
    const double compiled = session.rate(*workload, session.records);
    const double rate = session.rate(twin, session.records);
    figures.push_back({fmt::format("sql/{}", workload->name),
                       {{"of_cpp", rate / compiled}, {"records_per_s", rate}},
                       "of_cpp at least 0.7"});
  }
  return figures;
}

Figures memory(Session& session) {
  Figures figures;
  for (const Workload* workload : {&kWords, &kSpend, &kHotItems, &kRelay}) {
    for (const auto& [flag, budget_mib] : {std::pair("256M", 256), {"", 1024}}) {
      const Usage usage = session.run(*workload, session.records, flag);
      figures.push_back({fmt::format("memory/{}/{}M", workload->name, budget_mib),
                         {{"of_budget", usage.peak_mib / budget_mib},
                          {"peak_mib", usage.peak_mib},
                          {"records_per_s", session.records / usage.seconds}},
                         kWithinBudget});
    }
  }
  return figures;
}

Figures ten_times(Session& session) {
  Figures figures;
  for (const Workload* workload : {&kWords, &kHotItems}) {
    const double usual = session.rate(*workload, session.records);
    const double rate = session.rate(*workload, 10 * session.records);
    figures.push_back({fmt::format("ten-times/{}", workload->name),
                       {{"of_usual", rate / usual},
                        {"records_per_s", rate},
                        {"peak_mib", session.run(*workload, 10 * session.records).peak_mib}},
                       "of_usual at least 0.9"});
  }
  return figures;
}

Figures beyond_memory(Session& session) {
  const std::int64_t records = 10 * session.records;
  const Usage usage = session.run(kSpend, records, "256M");
  return {{"beyond-memory",
           {{"of_budget", usage.peak_mib / 256},
            {"peak_mib", usage.peak_mib},
            {"of_usual", records / usage.seconds / session.rate(kSpend, session.records)},
            {"records_per_s", records / usage.seconds}},
           fmt::format("{}, and three times the rate of Flink on RocksDB", kWithinBudget)}};
}

Figures nexmark_queries(Session& session) {
  const Workload workload{"nexmark", "nexmark", kNexmarkEvents, nullptr, "results"};
  const std::int64_t events = session.records / 4;
  Figures figures;
  double first_seconds = 0;
  for (const int query : nexmark::kQueries) {
    const Job job(workload, session.topic(kNexmarkEvents, events));
    Words command = job.command(kToTheEnd);
    command.push_back(fmt::format("--param=query={}", query));
    const Usage usage = Child(command).wait();
    if (query == 1) first_seconds = usage.seconds;
    double rows = 0;
    BareConsumer(job.output().broker(), job.output().name()).read_to_end([&](const auto&) {
      ++rows;
    });
    if (rows == 0) {
      throw std::runtime_error(fmt::format("query {} has no output; give more --records", query));
    }
    figures.push_back({fmt::format("nexmark/q{}", query),
                       {{"times_q1", usage.seconds / first_seconds},
                        {"records_per_s", events / usage.seconds},
                        {"rows", rows},
                        {"peak_mib", usage.peak_mib}},
                       "times_q1 at most 10"});
  }
  return figures;
}

}  // namespace tine::bench
