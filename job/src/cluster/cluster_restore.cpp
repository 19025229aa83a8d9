#include "cluster_restore.hpp"

#include <thread>

#include "../restore.hpp"
#include "registry_values.hpp"
#include "snapshot_shelf.hpp"
#include "stored_ledger.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

/// The savepoint becomes the one snapshot of a layout 0, from which the first layout starts as
/// after a rescale. The ledger comes last, so any process can finish what another began.
void restore(const Node& node, const std::optional<WorkerDisk>& disk, Registry& registry) {
  const auto cancelled = [&] { return node.stopping || registry.expired(); };
  const std::uint32_t workers = node.cluster.workers;
  check_never_ran(*node.plan, node.options, node.cluster, disk,
                  read_stored<Catalog>(registry, kCatalog).value_or(Catalog{}).uuid);
  const Savepoint savepoint = checked_savepoint(*node.plan, node.options);
  const SavepointIndex& index = savepoint.index();
  if (workers > index.catalog.shards) {
    throw Error(
        fmt::format("--workers must be at most the number of shards, {}", index.catalog.shards));
  }
  registry.write(kCatalog, versioned(savepoint.new_catalog(node.options.uuid)), std::nullopt);
  const std::optional<Catalog> catalog = read_stored<Catalog>(registry, kCatalog);
  if (!catalog) throw Retry("the catalog is not in ZooKeeper yet");
  check_origin(*catalog, node.options);

  log_info(fmt::format("restoring txid {} from the savepoint {}", index.txid,
                       savepoint.folder().string()));
  const SnapshotShelf shelf(
      SnapshotShelf::home(node.cluster.snapshots, catalog->job, node.cluster.path) / catalog->uuid);
  const Snapshot origin{.txid = index.txid};
  savepoint.restore_snapshot(*catalog, shelf.path(origin), node.options.data / "incoming",
                             cancelled);
  provide_first_log(*node.cluster.log(catalog->job, catalog->uuid), node, registry);
  deliver_saved_output(savepoint, *catalog, *node.plan, node.options, cancelled);

  ClusterRecord first{.entry = first_entry(savepoint, node.options),
                      .layout = {.since = index.txid, .origin = {origin}}};
  first.layout.snapshots.resize(workers);
  StoredLedger(registry).create(first);
}

}  // namespace

void provide_first_log(LogService& log, const Node& node, Registry& registry) {
  log.provide(node.cluster.workers);
  if (node.options.uuid.empty()) return;
  bool has_frames = false;
  for (std::uint32_t slot = 0; slot < node.cluster.workers; ++slot) {
    log.open(slot, [&] { return node.stopping.load(); })->scan(1, [&](std::string_view /*frame*/) {
      has_frames = true;
      return false;
    });
  }
  // Another process may have begun the job meanwhile.
  if (!has_frames || registry.read(kLedger)) return;
  throw Error(fmt::format(
      "the delta log of --uuid {} holds the batches of an earlier job, and {} has no ledger for "
      "them. Restore that job's ZooKeeper data, or give the new job another UUID and path",
      node.options.uuid, node.cluster.path));
}

void restore_cluster(const Node& node, const std::optional<WorkerDisk>& disk, Registry& registry,
                     const std::function<MemberId()>& enrol) {
  if (node.options.savepoint.empty()) return;
  std::optional<MemberId> self;
  while (!registry.read(kLedger)) {
    if (node.stopping) throw Retry("the process is stopping");
    if (!self) self = enrol();
    if (registry.members().front().first != *self) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    } else if (!registry.read(kLedger)) {
      restore(node, disk, registry);
    }
  }
  if (const auto catalog = read_stored<Catalog>(registry, kCatalog))
    check_origin(*catalog, node.options);
}

void check_never_ran(const Plan& plan, const EngineOptions& options, const ClusterOptions& cluster,
                     const std::optional<WorkerDisk>& disk, const std::string& uuid) {
  if (disk) refuse_wiped(cluster.path, options.data, disk->uuid);
  const Location home = SnapshotShelf::home(cluster.snapshots, plan.job, cluster.path);
  for (const std::string& name : home.folders()) {
    std::set<std::string> layouts = (home / name).folders();
    layouts.erase("layout-0");
    if (name != uuid || !layouts.empty()) refuse_wiped(cluster.path, (home / name).string(), name);
  }
}

}  // namespace tine::detail
