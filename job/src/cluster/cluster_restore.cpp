#include "cluster_restore.hpp"

#include <thread>

#include "../restore.hpp"
#include "../rewind.hpp"
#include "registry_values.hpp"
#include "snapshot_shelf.hpp"
#include "stored_ledger.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

Location home_of(const Node& node) {
  return SnapshotShelf::home(node.cluster.snapshots, node.plan->job, node.cluster.path);
}

/// The savepoint becomes the one snapshot of a layout 0, from which the first layout starts as
/// after a rescale. The ledger comes last, so any process can finish what another began.
void restore(const Node& node, Registry& registry, const Savepoint& savepoint, ClusterRecord first,
             const std::function<void()>& before_output) {
  const auto cancelled = [&] { return node.stopping || registry.expired(); };
  const std::optional<Catalog> catalog = read_stored<Catalog>(registry, kCatalog);
  if (!catalog) throw Retry("the catalog is not in ZooKeeper yet");
  check_origin(*catalog, node.options);
  const TxId txid = savepoint.index().txid;
  log_info(
      fmt::format("restoring txid {} from the savepoint {}", txid, savepoint.folder().string()));
  const Snapshot origin{.txid = txid};
  savepoint.restore_snapshot(*catalog, SnapshotShelf(home_of(node) / catalog->uuid).path(origin),
                             node.options.data / "incoming", cancelled);
  provide_first_log(*node.cluster.log(catalog->job, catalog->uuid), node, registry,
                    first.layout.workers());
  before_output();
  deliver_saved_output(savepoint, *catalog, *node.plan, node.options, cancelled);

  first.entry = first_entry(savepoint, node.options);
  first.layout.since = txid;
  first.layout.origin = {origin};
  first.birth = catalog->birth;
  StoredLedger(registry).create(first);
}

ClusterRecord first_record(BuildId build, std::uint32_t workers, const Savepoint& savepoint) {
  check_workers(workers, savepoint.index().catalog);
  ClusterRecord first{.builds = {build}};
  first.layout.snapshots.resize(workers);
  return first;
}

void start_from_savepoint(const Node& node, const std::optional<WorkerDisk>& disk,
                          Registry& registry, BuildId build) {
  check_never_ran(*node.plan, node.options, node.cluster, disk,
                  read_stored<Catalog>(registry, kCatalog).value_or(Catalog{}).uuid);
  const Savepoint savepoint = checked_savepoint(*node.plan, node.options);
  const ClusterRecord first = first_record(build, node.cluster.workers, savepoint);
  registry.write(kCatalog, versioned(savepoint.new_catalog(node.options.uuid)), std::nullopt);
  restore(node, registry, savepoint, first, [] {});
}

void erase_replaced(const Node& node, const std::string& uuid) try {
  if (node.cluster.erase_log) node.cluster.erase_log(uuid);
  const Location home = home_of(node);
  for (const auto& [name, size] : (home / uuid).objects()) home.remove(uuid + "/" + name);
} catch (const std::exception& trouble) {
  log_warning(fmt::format("the delta log or snapshots of the job {}, which is replaced, stay: {}",
                          uuid, trouble.what()));
}

/// Returns false if there is none to do.
bool rewind_cluster(const Node& node, Registry& registry, BuildId build) {
  const std::optional<Registry::Value> stored = registry.read(kCatalog);
  const std::optional<Rewind> rewind =
      Rewind::wanted(node.plan, node.options, present_job(registry, node.options));
  if (!rewind) return false;
  rewind->confirm();
  const std::optional<ClusterRecord> before = StoredLedger(registry).read_head();
  const ClusterRecord first = first_record(
      build, before ? before->layout.workers() : node.cluster.workers, rewind->savepoint());
  Catalog catalog = stored ? unversioned<Catalog>(kCatalog, stored->bytes) : Catalog{};
  if (!has_rewound(catalog, node.options)) {
    catalog = rewind->catalog();
    if (!registry.write(kCatalog, versioned(catalog),
                        stored ? std::optional(stored->version) : std::nullopt)) {
      return true;
    }
  }
  restore(node, registry, rewind->savepoint(), first, [&] { rewind->put_back_sinks(catalog); });
  for (const auto& [time, uuid] : catalog.rewinds) {
    if (!uuid.empty() && home_of(node).folders().contains(uuid)) erase_replaced(node, uuid);
  }
  return true;
}

bool is_restored(const Node& node, Registry& registry) {
  if (!node.options.rewind) return registry.read(kLedger).has_value();
  const std::optional<StoredJob> present = present_job(registry, node.options);
  return present && has_rewound(present->catalog, node.options);
}

}  // namespace

std::optional<StoredJob> present_job(Registry& registry, const EngineOptions& options) {
  if (!options.rewind) return std::nullopt;
  std::optional<Catalog> catalog = read_stored<Catalog>(registry, kCatalog);
  const std::optional<ClusterRecord> record = StoredLedger(registry).read();
  if (!catalog || !record) return std::nullopt;
  if (record->birth != catalog->birth && has_rewound(*catalog, options)) {
    catalog->uuid.clear();
    catalog->rewinds.erase(time_text(*options.rewind));
  }
  return StoredJob{std::move(*catalog), record->entry};
}

void provide_first_log(LogService& log, const Node& node, Registry& registry,
                       std::uint32_t workers) {
  log.provide(workers);
  if (node.options.uuid.empty()) return;
  bool has_frames = false;
  for (std::uint32_t slot = 0; slot < workers; ++slot) {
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

void restore_cluster(const Node& node, const std::optional<WorkerDisk>& disk, BuildId build,
                     const std::string& enrolment) {
  if (node.options.savepoint.empty() && !node.options.rewind) return;
  const std::unique_ptr<Registry> registry = node.cluster.registry([] {});
  if (node.options.rewind && is_restored(node, *registry)) log_info(kRewindIsSpent);
  std::optional<MemberId> self;
  for (bool has_told = false; !is_restored(node, *registry);) {
    if (node.stopping) throw Retry("the process is stopping");
    if (!self) self = registry->join(enrolment);
    if (const auto oldest = registry->members().at(0); oldest.first != *self) {
      if (node.options.rewind && oldest.second != enrolment && !std::exchange(has_told, true))
        log_warning("--rewind waits until the job's processes from before it have stopped");
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    } else if (node.options.rewind) {
      if (!rewind_cluster(node, *registry, build)) return;
    } else if (!is_restored(node, *registry)) {
      start_from_savepoint(node, disk, *registry, build);
    }
  }
  if (const auto catalog = read_stored<Catalog>(*registry, kCatalog))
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
