#include "site.hpp"

#include "tine/detail/cluster_ledger.hpp"
#include "tine/detail/log.hpp"

namespace tine::node {

std::unique_ptr<detail::Registry> Site::registry_of(const JobRecord& job) const {
  detail::ZooKeeperSettings settings = zookeeper();
  settings.read_only = true;
  return detail::zookeeper_registry(cluster_of(job), settings)({});
}

Mark Site::mark_of(const JobRecord& job) const try {
  const detail::ClusterRecord record = detail::read_record(*registry_of(job));
  Mark mark{record.entry.txid, record.entry.progress.catalog.version, record.builds.current};
  if (record.builds.stage == detail::Builds::Stage::on_trial) mark.way_back = record.builds.former;
  mark.birth = record.birth;
  mark.began = record.layout.since;
  return mark;
} catch (const Error& error) {
  detail::log_warning(fmt::format("{}: {}", job.name, error.what()));
  return {};
}

}  // namespace tine::node
