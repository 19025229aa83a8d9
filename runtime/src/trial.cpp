// Jobs that are only tried out.
#include <cstdlib>

#include "launch.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/run_file.hpp"
#include "tine/topology.hpp"

namespace tine::detail {
namespace {

class ScratchDirectory {
 public:
  ScratchDirectory() {
    if (mkdtemp(path.data()) == nullptr) throw Error("cannot create " + path);
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "tine-trial-XXXXXX";
};

}  // namespace

void build_only(const std::function<void(Topology&)>& build,
                const std::vector<std::string>& arguments) {
  build_plan("trial", build, read_flags(arguments).params);
}

void try_job(const std::function<void(Topology&)>& build, std::vector<std::string> arguments) {
  if (const Flags given = read_flags(arguments);
      !given.engine.data.empty() || given.cluster || !given.sinks.empty() ||
      !given.engine.savepoint.empty() || !given.engine.savepoints.empty())
    throw Error(
        "a query that is tried out keeps and writes nothing, so it takes no --data, --cluster, "
        "--sink, --savepoints or --from-savepoint");
  const ScratchDirectory scratch;
  arguments.insert(arguments.end(), {"--data", scratch.path + "/data"});
  Flags flags = parse_flags(arguments);
  const auto plan = build_plan("trial", build, flags.params);
  if (plan->sources.empty()) throw Error("a query that is tried out must read a source");
  std::erase_if(flags.sources, [&](const auto& given) {
    return std::ranges::count(plan->sources, given.first, &PlanSource::name) == 0;
  });
  if (std::ranges::all_of(plan->sources, [&](const PlanSource& source) {
        return (flags.sources.contains(source.name) ? flags.sources.at(source.name)
                                                    : source.address)
            .starts_with("file:");
      })) {
    flags.engine.until_caught_up = flags.engine.close_windows = true;
  }
  flags.engine.shares_offsets = false;
  log_only_problems();
  const Launch launch = prepare_launch(flags, plan, {}, false);
  StopSignals signals;
  run_job(launch, signals);
}

}  // namespace tine::detail
