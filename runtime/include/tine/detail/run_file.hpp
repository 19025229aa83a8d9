#pragma once

#include <string>
#include <vector>

#include "tine/detail/topology_file.hpp"

// For the `tine` command. Each function throws tine::Error.
namespace tine::detail {

/// As tine::run, for the words `tine run|check|plan FILE FLAGS...`.
int run_job_file(std::vector<std::string> command,
                 const std::function<TopologyFile(const std::filesystem::path&)>& read);

// The `arguments` of these two are a job's flags.
/// Builds the job with its parameters, and no more.
void build_only(const std::function<void(Topology&)>& build,
                const std::vector<std::string>& arguments);
/// Runs a job that leaves no trace, until SIGINT. If it reads only files, it ends with them.
void try_job(const std::function<void(Topology&)>& build, std::vector<std::string> arguments);

}  // namespace tine::detail
