#include <algorithm>

#include "../check.hpp"
#include "../restore.hpp"
#include "../rewind.hpp"
#include "cluster_restore.hpp"
#include "registry_values.hpp"
#include "snapshot_shelf.hpp"
#include "stored_ledger.hpp"
#include "tine/detail/cluster_ledger.hpp"

namespace tine::detail {
namespace {

StoredJob check_first_run(const BoundJob& job, const ClusterOptions& cluster,
                          const std::optional<Catalog>& begun,
                          const std::optional<WorkerDisk>& disk) {
  check_never_ran(*job.plan, job.options, cluster, disk, begun ? begun->uuid : "");
  if (begun && !begun->ancestors.empty() && job.options.savepoint.empty())
    refuse_unfinished_restore(cluster.path);
  StoredJob first = first_run(*job.plan, job.options);
  if (begun) first.catalog = *begun;
  check_workers(cluster.workers, first.catalog);
  return first;
}

/// Each slot must have something to start from, in case its disk is not among the new members'.
void check_snapshots(const Layout& layout, const SnapshotShelf& shelf) {
  for (WorkerId slot = 0; slot < layout.workers(); ++slot) {
    const std::vector<RestorePoint> points = restore_points(layout, slot);
    const auto is_there = [&](const Snapshot& one) { return has_manifest(shelf.path(one)); };
    const auto is_whole = [&](const RestorePoint& point) {
      return std::ranges::all_of(point.snapshots, is_there);
    };
    if (std::ranges::any_of(points, is_whole)) continue;
    throw Error(fmt::format("slot {} has no snapshot to start from, such as {}; restore it", slot,
                            shelf.path(points.front().snapshots.front()).string()));
  }
}

/// Throws unless the disk and the shared directory go with the ledger.
void check_storage(const BoundJob& job, const ClusterOptions& cluster, const Catalog& catalog,
                   const ClusterRecord& record, const std::optional<WorkerDisk>& disk,
                   bool running) {
  if (disk && !disk->is_of(catalog) && !catalog.replaces(disk->uuid))
    refuse_wiped(cluster.path, job.options.data, disk->uuid);
  if (disk && disk->is_of(catalog))
    can_reuse(record, 0, DiskState{disk->placement, disk->checkpointed});
  const Location home = SnapshotShelf::home(cluster.snapshots, catalog.job, cluster.path);
  const Location root = home / catalog.uuid;
  if (!home.folders().contains(catalog.uuid)) refuse_missing_snapshots(root.string());
  // Those of a running job come and go.
  if (!running) check_snapshots(record.layout, SnapshotShelf(root));
}

Checked check(BoundJob& job, const ClusterOptions& cluster, const OnIdentity& on_identity) {
  const std::optional<WorkerDisk> disk = inspect_worker(job.options.data);
  if (const auto folder = cluster.snapshots.local()) check_writable(*folder, "--snapshots");
  const std::unique_ptr<Registry> registry = cluster.registry([] {});
  const bool running = !registry->members().empty();
  const auto record = StoredLedger(*registry).read();
  const auto catalog = read_stored<Catalog>(*registry, kCatalog);
  if (catalog && catalog->job != job.plan->job)
    refuse_other_job(cluster.path, catalog->job, job.plan->job);
  if (catalog) check_origin(*catalog, job.options);
  if (const auto rewind =
          Rewind::wanted(job.plan, job.options, present_job(*registry, job.options)))
    return {rewind->savepoint().index().txid, running, rewind->effects()};
  if (record && catalog && record->birth != catalog->birth) refuse_unfinished_rewind(cluster.path);

  const bool has_run = record && catalog;
  if (has_run) check_storage(job, cluster, *catalog, *record, disk, running);
  const StoredJob stored =
      has_run ? StoredJob{*catalog, record->entry} : check_first_run(job, cluster, catalog, disk);
  const std::uint32_t workers = has_run ? record->layout.workers() : cluster.workers;
  Checked checked{stored.entry.txid, running,
                  check_fit(job, stored, "this plan cannot join the cluster " + cluster.path)};
  on_identity({stored.catalog.uuid, catalog || !job.options.uuid.empty(),
               std::max(workers, cluster.workers)});
  cluster.log(stored.catalog.job, stored.catalog.uuid)->check(has_run ? workers : 0);
  check_connections(job, stored, workers, [&] {
    return StoredLedger(*registry).read_head().value_or(ClusterRecord{}).entry.txid;
  });
  return checked;
}

}  // namespace

ClusterRecord read_record(Registry& registry) {
  const auto record = StoredLedger(registry).read();
  if (!record) throw Error("the job has no ledger in ZooKeeper");
  return *record;
}

Checked check_cluster(std::shared_ptr<const Plan> plan, EngineOptions options,
                      const ClusterOptions& cluster, const OnIdentity& on_identity) {
  check_options(*plan, options);
  BoundJob job(std::move(plan), std::move(options));
  try {
    return check(job, cluster, on_identity);
  } catch (const Retry& trouble) {
    throw Error(
        fmt::format("cannot reach the cluster: {}; check --cluster, --delta-log and --snapshots, "
                    "and that their servers run",
                    trouble.what()));
  }
}

}  // namespace tine::detail
