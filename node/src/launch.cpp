#include "launch.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "process_log.hpp"
#include "tine/detail/engine_options.hpp"
#include "tine/detail/flag_words.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

using detail::flags_in;
using detail::GivenFlags;
using Words = std::vector<std::string>;

constexpr std::size_t kMaxArgumentBytes = std::size_t{64} << 10;
constexpr std::uint64_t kMiB = std::uint64_t{1} << 20;
constexpr std::uint64_t kLeastBudget = detail::kMinimumMemory;
/// For code, stacks and libraries, which the budget leaves out.
constexpr std::uint64_t kOverhead = 256 * kMiB;

constexpr std::array kOwnFlags{
    "--data",       "--listen",          "--cluster",   "--delta-log", "--snapshots",
    "--workers",    "--peer-listen",     "--advertise", "--inactive",  "--cluster-credentials",
    "--token-file", "--read-token-file", "--tls-cert",  "--tls-key",   "--tls-ca"};

void drop(GivenFlags& flags, const Words& names) {
  std::erase_if(flags, [&](const auto& flag) { return std::ranges::count(names, flag.name) > 0; });
}

void check_arguments(const Words& arguments) {
  if (detail::encoded(arguments).size() > kMaxArgumentBytes) {
    throw Error(fmt::format("a job's flags may have at most {} KiB; put them in a --config file",
                            kMaxArgumentBytes >> 10));
  }
  for (const std::string& word : arguments) {
    if (word.find('\0') != std::string::npos) throw Error("a job's flag cannot hold a NUL byte");
  }
  const GivenFlags given = flags_in(arguments);
  for (const std::string flag : kOwnFlags) {
    if (!value_of(given, flag)) continue;
    throw Error(flag == "--workers"
                    ? "--workers is a flag of `tine submit` and `tine rebalance`; put it before --"
                    : fmt::format("the node gives each process its {}; leave it out", flag));
  }
  if (!arguments.empty() && arguments.front() == "run") {
    throw Error("the node gives each process its `run`; leave it out");
  }
  if (value_of(given, "--help") || std::ranges::count(arguments, "-h") > 0) {
    throw Error("for a job's help, run its executable with --help");
  }
  if (value_of(given, "--until-caught-up")) {
    throw Error("a submitted job runs until it is killed; leave out --until-caught-up");
  }
}

Words flags_for(const Site& site, const JobRecord& job, Orders orders, const fs::path& data,
                std::uint16_t port) {
  const NodeOptions& node = site.options;
  GivenFlags own = flags_in(job.release.arguments);
  if (!orders.may_restore) drop(own, {"--from-savepoint"});
  Words flags;
  const auto add = [&](const std::string& flag, const std::string& value) {
    if (!value.empty() && !value_of(own, flag)) flags.insert(flags.end(), {flag, value});
  };
  add("--data", data);
  add("--listen", to_string(detail::Endpoint{node.listen->host, port}));
  add("--advertise", node.advertise ? node.advertise->host : "");
  add("--cluster", site.cluster_of(job));
  add("--delta-log", node.log);
  add("--snapshots", (site.shared.local() ? "file:" : "") + site.snapshots_of(job).string());
  add("--workers", std::to_string(job.workers));
  add("--session-timeout", detail::duration_text(node.session_timeout));
  add("--cluster-credentials", node.cluster_credentials);
  add("--kafka-properties", node.kafka_properties);
  add("--token-file", node.token_file);
  add("--read-token-file", node.read_token_file);
  add("--tls-cert", node.tls.certificate);
  add("--tls-key", node.tls.key);
  add("--tls-ca", node.tls.authority);
  if (const std::uint64_t limit = job.release.memory_limit;
      limit != 0 && !value_of(own, "--config")) {
    const std::uint64_t budget = (limit - std::min(limit, kOverhead)) / 3 * 2;
    add("--memory", fmt::format("{}M", std::max(budget, kLeastBudget) / kMiB));
  }
  if (node.insecure) flags.emplace_back("--insecure");
  if (!orders.active) flags.emplace_back("--inactive");
  std::ranges::copy(words_of(own), std::back_inserter(flags));
  return flags;
}

std::string check_in(const Site& site, const JobRecord& job, Time deadline,
                     const fs::path& directory) {
  const Program program = prepare(site, job, "check", {.may_restore = true}, directory);
  const std::uint64_t limit = memory_limit_of(job.release);
  Child child(program);
  while (child.running()) {
    if (site.stopping || wall_time() > deadline) {
      child.kill();
      site.refuse_if_stopping();
      return "did not end within the timeout" + last_words(program.log, 0);
    }
    child.enforce(limit);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return child.succeeded() ? "" : child.outcome() + last_words(program.log, 0);
}

}  // namespace

Release release_of(const Site& site, const detail::Bundle& bundle, const Release* kept) {
  check_arguments(bundle.operands);
  check_arguments(bundle.arguments);
  Release release =
      kept != nullptr ? *kept : Release{.entry = bundle.entry, .operands = bundle.operands};
  release.arguments = bundle.arguments;
  release.memory_limit = bundle.memory_limit;
  if (memory_limit_of(release) < kLeastBudget) {
    throw Error(fmt::format("the memory limit must be at least {}M", kLeastBudget / kMiB));
  }
  if (kept == nullptr) release.manifest = site.bundles->add(bundle);
  return release;
}

Words upgraded_flags(const Words& kept, const Words& added, std::uint64_t version) {
  GivenFlags lasting = flags_in(kept);
  drop(lasting,
       {"--drop-state", "--accept-loss", "--from-savepoint", "--republish", "--rewind", "--fill"});
  // They were typed for this version, so they act even if they have acted before.
  GivenFlags fresh = flags_in(added);
  for (auto& [name, value, joined] : fresh) {
    if ((name == "--drop-state" || name == "--accept-loss") && value &&
        value->find('@') == std::string::npos)
      *value += fmt::format("@v{}", version);
  }
  return words_of(overlaid(lasting, fresh));
}

bool runs_beside_another(const Release& release) {
  const GivenFlags given = flags_in(release.arguments);
  return !value_of(given, "--http") && !value_of(given, "--probes") && !value_of(given, "--rewind");
}

std::uint64_t memory_limit_of(const Release& release) {
  if (release.memory_limit != 0) return release.memory_limit;
  try {
    const auto budget = value_of(flags_in(release.arguments), "--memory");
    return (budget ? detail::parse_bytes(*budget) : detail::EngineOptions().memory) / 2 * 3 +
           kOverhead;
  } catch (const Error& error) {
    throw Error(fmt::format("--memory: {}", error.what()));
  }
}

Program prepare(const Site& site, const JobRecord& job, const std::string& verb, Orders orders,
                const fs::path& directory, std::uint16_t port) {
  const fs::path bundles = directory / "bundles";
  const fs::path bundle = bundles / job.release.manifest.substr(0, 16);
  if (!fs::exists(bundle)) fs::remove_all(bundles);
  site.bundles->unpack(job.release.manifest, bundle);
  Words command{bundle / job.release.entry, verb};
  std::ranges::copy(job.release.operands, std::back_inserter(command));
  std::ranges::copy(flags_for(site, job, orders, directory / "data", port),
                    std::back_inserter(command));
  return {command,
          bundle,
          log_in(directory),
          {"TINE_SUBMITTED_AS=" + job.name, fmt::format("TINE_SUBMITTED_RUN={}", job.run)}};
}

std::string run_check(const Site& site, const JobRecord& job, Time deadline) {
  const fs::path directory = site.checks_directory() / random_hex(8);
  std::string failure;
  try {
    failure = check_in(site, job, deadline, directory);
  } catch (const std::exception& error) {
    failure = fmt::format("did not run: {}", error.what());
  }
  std::error_code ignored;
  fs::remove_all(directory, ignored);
  return failure.empty()
             ? ""
             : fmt::format("`{} check` {}",
                           job.release.operands.empty() ? job.release.entry : "tine", failure);
}

}  // namespace tine::node
