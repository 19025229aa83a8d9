#pragma once

#include <filesystem>

#include "tine/detail/topology_file.hpp"

// The files that `tine` itself runs as jobs.
namespace tine::cli {

bool is_sql(const std::filesystem::path& file);
bool is_topology(const std::filesystem::path& file);

/// Any file that is not SQL is taken for a topology. Throws tine::Error.
detail::TopologyFile read_job_file(const std::filesystem::path& file);

}  // namespace tine::cli
