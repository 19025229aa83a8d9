#pragma once

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "workloads.hpp"

namespace tine::bench {

struct Figure {
  std::string name;
  std::vector<std::pair<std::string, double>> values;
  /// What it should be, in words. It may be empty.
  std::string target;
};
using Figures = std::vector<Figure>;

inline double percentile(std::vector<double> values, std::size_t percent) {
  if (values.empty()) throw std::runtime_error("nothing was measured; give more --records");
  std::ranges::sort(values);
  return values[values.size() * percent / 100];
}

struct Recovery {
  double seconds;
  double disk_mib;
};

/// Compares a recovery with few keys and one with ten times as many.
inline Figures recoveries(std::string name, std::int64_t records, const auto& recover) {
  const Recovery small = recover(records / 5);
  const Recovery large = recover(records * 2);
  return {{std::move(name),
           {{"large_times_small", large.seconds / small.seconds},
            {"small_ms", small.seconds * 1e3},
            {"large_ms", large.seconds * 1e3},
            {"small_disk_mib", small.disk_mib},
            {"large_disk_mib", large.disk_mib}},
           "large_times_small about 1"}};
}

/// Runs workloads over topics that it fills once. Benchmarks of one round share their runs.
class Session {
 public:
  explicit Session(std::int64_t usual_records) : records(usual_records) {}

  void next_round() { runs_.clear(); }

  const test::KafkaTopic& topic(const Input& input, std::int64_t size);
  /// A run from launch to exit, whose result is checked. With no `memory`, flags are the defaults.
  Usage run(const Workload& workload, std::int64_t size, const std::string& memory = "");
  /// Of that run, in records a second.
  double rate(const Workload& workload, std::int64_t size, const std::string& memory = "");
  Digest expected(const Workload& workload, std::int64_t size);
  /// Throws unless the job's result is the model's.
  void check(const Job& job, const Workload& workload, std::int64_t size);

  const std::int64_t records;

 private:
  std::map<std::pair<const Input*, std::int64_t>, test::KafkaTopic> topics_;
  std::map<std::pair<decltype(Workload::model), std::int64_t>, Digest> expected_;
  /// By name, whether it is SQL, size and memory.
  std::map<std::tuple<std::string, bool, std::int64_t, std::string>, Usage> runs_;
};

// Jobs that read a backlog and exit.
Figures throughput(const Workload& workload, Session& session);
Figures cost_of_a_record(const Workload& workload, Session& session);
Figures relay_throughput(Session& session);
Figures sql_twins(Session& session);
Figures memory(Session& session);
Figures ten_times(Session& session);
Figures beyond_memory(Session& session);
Figures surges(Session& session);
Figures nexmark_queries(Session& session);

// Jobs that are watched while they run.
Figures queryable(Session& session);
Figures latency(Session& session);
Figures query_cost(Session& session);
Figures idle(Session& session);
Figures restart(Session& session);

// Jobs that run as a cluster, with a ZooKeeper of their own.
Figures two_workers(Session& session);
Figures failover(Session& session);
Figures cluster_restart(Session& session);

// Both.
Figures many_partitions(Session& session);

// A simulation.
Figures many_workers(Session& session);

}  // namespace tine::bench
