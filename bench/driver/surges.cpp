#include <fmt/core.h>

#include <utility>

#include <array>
#include <fstream>
#include <future>

#include "benchmarks.hpp"
#include "surge_cases.hpp"
#include "tine/detail/query_client.hpp"

namespace tine::bench {
namespace {

namespace fs = std::filesystem;

/// Watches the job's txid until the job has gone.
double longest_wait_for_a_commit(const std::string& address) {
  detail::QueryClient client(detail::parse_endpoint(address));
  Clock::duration longest{};
  try {
    auto changed_at = Clock::now();
    for (TxId txid = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      const TxId before = std::exchange(txid, client.status({}).txid);
      if (txid != before)
        longest = std::max(longest, Clock::now() - std::exchange(changed_at, Clock::now()));
    }
  } catch (const std::exception&) {
    return seconds(longest);
  }
}

void check_output(const Surge& surge, const fs::path& path) {
  const std::hash<std::string> hash;
  std::int64_t count = 0;
  Digest difference = 0;
  std::ifstream output(path);
  for (std::string line; std::getline(output, line); ++count) {
    if (surge.output.line) difference += hash(line) - hash(surge.output.line(count));
  }
  if (count == surge.output.count && difference == 0) return;
  throw std::runtime_error(fmt::format("{} gave {} lines, which are not the {} that it should",
                                       surge.name, count, surge.output.count));
}

struct SurgeRun : Usage {
  double longest_wait = 0;
};

SurgeRun run_surge(const Surge& surge) {
  const test::Scratch files;
  Words command{surge.command.front(),
                "run",
                "--data",
                files / "data",
                "--until-caught-up",
                fmt::format("--memory={}M", surge.memory_mib),
                "--listen=0"};
  for (std::string flag : std::span(surge.command).subspan(1)) {
    if (flag.ends_with("OUT")) flag.replace(flag.size() - 3, 3, "file:" + (files / "out").string());
    command.push_back(flag);
  }
  for (const auto& [source, lines] : surge.input)
    command.push_back(fmt::format("--source={}=file:{}", source, (files / source).string()));
  const auto append = [&](const auto& input) {
    for (const auto& [source, lines] : input) {
      std::ofstream file(files / source, std::ios::app);
      for (std::int64_t number = 0; number < lines.count; ++number)
        file << lines.line(number) << '\n';
    }
  };
  append(surge.earlier);
  if (!surge.earlier.empty()) Child(command).wait();
  append(surge.input);

  Child job(command);
  auto waits = std::async(std::launch::async, longest_wait_for_a_commit, job.await_address());
  const SurgeRun run{job.wait(), waits.get()};
  if (surge.state.empty()) {
    check_output(surge, files / "out");
  } else {
    Child dump({"tine", "dump", "--data", files / "data", surge.state});
    dump.wait();
    check_output(surge, dump.stdout_path());
  }
  return run;
}

}  // namespace

Figures surges(Session& session) {
  const std::int64_t many = session.records * 3 / 10;
  const std::vector<Surge> small = surges_of(many / 10);
  const std::vector<Surge> large = surges_of(many);
  Figures figures;
  for (std::size_t at = 0; at < large.size(); ++at) {
    const Surge& surge = large[at];
    const SurgeRun run = run_surge(surge);
    Figure& figure = figures.emplace_back(
        Figure{"surges/" + surge.name,
               {{"of_allowed", run.peak_mib / (1.25 * surge.memory_mib + 4 * surge.record_mib)},
                {"peak_mib", run.peak_mib},
                {"longest_wait", run.longest_wait},
                {"seconds", run.seconds},
                {"cpu_seconds", run.cpu_seconds}},
               "of_allowed and longest_wait at most 1, and cpu_times_a_tenth at most 20"});
    if (surge.record_mib > 0) continue;
    // Some take a fraction of a second, which varies a lot.
    std::array<double, 3> tenths{};
    for (double& cpu_seconds : tenths) cpu_seconds = run_surge(small[at]).cpu_seconds;
    std::ranges::sort(tenths);
    figure.values.emplace_back("cpu_times_a_tenth", run.cpu_seconds / tenths[1]);
  }
  return figures;
}

}  // namespace tine::bench
