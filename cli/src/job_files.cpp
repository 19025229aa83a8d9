#include "job_files.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "tine/detail/wording.hpp"
#include "tine/sql/job.hpp"

namespace tine::cli {
namespace {

std::string extension_of(const std::filesystem::path& file) {
  return boost::to_lower_copy(file.extension().string());
}

}  // namespace

bool is_sql(const std::filesystem::path& file) { return extension_of(file) == ".sql"; }

bool is_topology(const std::filesystem::path& file) {
  return extension_of(file) == ".yaml" || extension_of(file) == ".yml";
}

detail::TopologyFile read_job_file(const std::filesystem::path& file) {
  if (!is_sql(file)) return detail::read_topology_file(file);
  detail::word_for_sql();
  return {file.stem().string(),
          [job = sql::JobFile::read(file)](Topology& topology) { job.build(topology); }};
}

}  // namespace tine::cli
