#include "membership.hpp"

#include <fmt/format.h>

#include "../restore.hpp"
#include "../startup.hpp"
#include "cluster_restore.hpp"
#include "registry_values.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/value_codec.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using Terms = std::map<std::string, std::uint64_t>;

/// No job is ever handed to it.
constexpr BuildId kRestoringBuild = ~BuildId{0};

Terms terms_of(const Node& node) {
  std::string plan = node.plan->terms;
  // A topology's file lies in each machine's own folder, and its paths start there.
  const auto add_address = [&](const std::string& address) {
    if (!address.starts_with("file:")) encode_value(address, plan);
  };
  for (const PlanNode& step : node.plan->nodes) {
    encode_value(std::tie(step.id, step.state, step.after, step.drops_late, step.shuffles,
                          step.stage, step.parallelism, step.holds_back),
                 plan);
    for (const Outlet input : step.inputs) encode_value(std::tie(input.node, input.output), plan);
  }
  for (const PlanSource& source : node.plan->sources) {
    const EventTimeSpec time = source.event_time.value_or(EventTimeSpec{});
    encode_value(std::tie(source.name, source.preload, time.lag, time.idle, time.max_drift,
                          time.max_jump, time.max_ahead),
                 plan);
    add_address(source.address);
  }
  for (const PlanState& state : node.plan->states) encode_value(state.spec, plan);
  for (const PlanSink& sink : node.plan->sinks) {
    encode_value(std::tie(sink.name, sink.node), plan);
    add_address(sink.address);
  }
  const std::optional<fs::path> folder = node.cluster.snapshots.local();
  Terms terms{
      {"plan", stable_hash(plan)},
      {"--snapshots", stable_hash(folder ? (fs::absolute(*folder) / "").lexically_normal().string()
                                         : node.cluster.snapshots.string())},
      {"--on-error", static_cast<std::uint64_t>(node.options.on_error)},
      {"--until-caught-up", node.options.until_caught_up},
      {"--close-windows", node.options.close_windows}};
  for (const auto& [flag, values] : node.cluster.shared_flags)
    terms[flag] = stable_hash(encoded(values));
  return terms;
}

struct Enrolment {
  Terms terms;
  Candidate candidate;
  std::string query_address;

  BOOST_DESCRIBE_CLASS(Enrolment, (), (terms, candidate, query_address), (), ())
};

/// Of build 0 if Tine 0.1 wrote it. Later releases must go on writing what this reads.
Enrolment enrolment_in(std::string_view bytes) {
  return bytes.starts_with(kFormat) ? unversioned<Enrolment>("list of members", bytes)
                                    : Enrolment{};
}

}  // namespace

Membership::Membership(Node& node, std::function<void()> changed)
    : node_(node), terms_(terms_of(node)) {
  const std::optional<WorkerDisk> disk = node.directory.held();
  registry_ = node.cluster.registry(std::move(changed));
  self_ = {.address = node.cluster.network->address(),
           .threads = static_cast<std::uint32_t>(node.options.threads),
           .build = stable_hash(encoded(terms_))};
  restore_cluster(
      node, disk, self_.build,
      versioned(Enrolment{.candidate = {.build = kRestoringBuild, .has_served = true}}));
  open_job(disk);
  if (disk && disk->is_of(catalog_)) self_.disk = {disk->placement, disk->checkpointed};

  const ClusterRecord record = read_head();
  can_reuse(record, 0, self_.disk);
  log_->check(record.layout.workers());
  if (node.cluster.workers > 1 && node.cluster.workers != record.layout.workers() &&
      record.layout.number == 1) {
    log_warning(
        fmt::format("the job has {} workers already, so --workers is ignored; `tine rescale` "
                    "changes that",
                    record.layout.workers()));
  }
  node.has_served |= record.builds.current == self_.build;
  self_.has_served = node.has_served;
  self_.catalog = catalog_.version;
  self_.first_id = node.first_id;
  amended_ = self_;
  self_.id = enrol();
  node.first_id = self_.start_order();
}

MemberId Membership::enrol() {
  const std::lock_guard lock(enrolling_);
  Candidate stated;
  amend([&](Candidate& self) {
    self.inactive = node_.inactive();
    stated = self;
  });
  const MemberId id =
      registry_->join(versioned(Enrolment{terms_, stated, node_.cluster.query_address}));
  amend([&](Candidate& /*self*/) { listed_ = stated; });
  return id;
}

void Membership::amend(const std::function<void(Candidate&)>& change) {
  const std::lock_guard lock(amending_);
  change(amended_);
}

bool Membership::is_amended() const {
  const std::lock_guard lock(amending_);
  return amended_ != listed_;
}

/// A first run makes the catalog, the snapshots' folder, the log and the ledger, in that order, and
/// any process finishes what another began. So a later one without an earlier one means a loss.
void Membership::open_job(const std::optional<WorkerDisk>& disk) {
  const Location home =
      SnapshotShelf::home(node_.cluster.snapshots, node_.plan->job, node_.cluster.path);
  // A process that has the job's state, or has just had it, can do without the snapshots for now.
  const bool has_run = registry_->read(kLedger).has_value();
  bool is_trusted = has_run && node_.has_joined;
  std::optional<Location> folder;
  bool has_snapshots = false;
  try {
    const Location listed = home.until([&] { return node_.stopping.load(); });
    const Catalog known = read_stored<Catalog>(*registry_, kCatalog).value_or(Catalog{});
    const std::set<std::string> names = is_trusted ? std::set<std::string>() : listed.folders();
    // A rewind leaves others beside its own.
    if (!names.empty())
      folder = listed / (names.contains(known.uuid) ? known.uuid : *names.rbegin());
    has_snapshots = folder && !folder->folders().empty();
  } catch (const Retry&) {
    if (!has_run || !disk) throw;
    is_trusted = true;
  }

  std::optional<Registry::Value> stored = registry_->read(kCatalog);
  if (!stored && !disk && !folder) {
    check_no_savepoints(*node_.plan, node_.options);
    const Catalog first = fitted(first_catalog(wanted_catalog(*node_.plan, node_.options)));
    check_workers(node_.cluster.workers, first);
    registry_->write(kCatalog, versioned(first), std::nullopt);
    stored = registry_->read(kCatalog);
  }
  std::vector<std::string> notes;
  if (stored) {
    catalog_ = fitted(unversioned<Catalog>(kCatalog, stored->bytes), &notes);
    fitted_to_ = stored->bytes;
  }
  for (const std::string& note : notes) log_info(note);
  const std::optional<ClusterRecord> head = ledger().read_head();
  const bool has_ledger = head.has_value();
  if (stored && head && head->birth != catalog_.birth) refuse_unfinished_rewind(node_.cluster.path);
  if (!has_ledger && !disk && !catalog_.ancestors.empty())
    refuse_unfinished_restore(node_.cluster.path);
  if (disk && !(has_ledger && (disk->is_of(catalog_) || catalog_.replaces(disk->uuid))))
    refuse_wiped(node_.cluster.path, node_.options.data, disk->uuid);
  if (folder && (folder->name() != catalog_.uuid || (has_snapshots && !has_ledger))) {
    refuse_wiped(node_.cluster.path, folder->string(), folder->name());
  }
  if (!stored) throw Retry("the catalog is not in ZooKeeper yet");

  const Location root = home / catalog_.uuid;
  shelf_.emplace(root);
  log_ = node_.cluster.log(catalog_.job, catalog_.uuid);
  if (has_ledger) {
    if (folder || is_trusted || !home.folders().empty()) return;
    refuse_missing_snapshots(root.string());
  }
  try {
    shelf_->create();
  } catch (const Error& error) {
    throw Error(
        fmt::format("cannot create {}: {}; check --snapshots", root.string(), error.what()));
  }
  provide_first_log(*log_, node_, *registry_, node_.cluster.workers);
  ClusterRecord first{.builds = {self_.build}, .birth = catalog_.birth};
  first.layout.snapshots.resize(node_.cluster.workers);
  ledger().create(first);
}

Registry::Value Membership::read_catalog() const {
  std::optional<Registry::Value> stored = registry_->read(kCatalog);
  if (!stored) throw Retry("the catalog has gone from ZooKeeper");
  return std::move(*stored);
}

Catalog Membership::stored_catalog() const {
  return unversioned<Catalog>(kCatalog, read_catalog().bytes);
}

/// It writes even what is unchanged, so that a former build's write cannot land after it.
void Membership::install_catalog() {
  while (true) {
    const Registry::Value stored = read_catalog();
    const ClusterRecord head = read_head();
    if (head.builds.current != self_.build || head.birth != catalog_.birth) return;
    const Catalog catalog = fitted(unversioned<Catalog>(kCatalog, stored.bytes));
    if (registry_->write(kCatalog, versioned(catalog), stored.version)) return;
  }
}

bool Membership::has_stored_catalog() const { return read_catalog().bytes == versioned(catalog_); }

bool Membership::could_install_catalog() const {
  const std::string stored = read_catalog().bytes;
  return stored == fitted_to_ || stored == versioned(catalog_);
}

Catalog Membership::fitted(const Catalog& stored, std::vector<std::string>* notes) const {
  if (stored.job != node_.plan->job)
    refuse_other_job(node_.cluster.path, stored.job, node_.plan->job);
  const Progress progress = ledger().read().value_or(ClusterRecord{}).entry.progress;
  try {
    return reconciled(stored, wanted_catalog(*node_.plan, node_.options), progress, notes);
  } catch (const Error& misfit) {
    throw Error(
        fmt::format("this plan cannot join the cluster {}: {}", node_.cluster.path, misfit.what()));
  }
}

std::vector<Candidate> Membership::all_candidates() const {
  std::vector<Candidate> all;
  for (const auto& [id, bytes] : registry_->members())
    all.emplace_back(enrolment_in(bytes).candidate).id = id;
  return all;
}

std::vector<Candidate> Membership::candidates() const {
  std::vector<Candidate> own = all_candidates();
  std::erase_if(own, [&](const Candidate& member) { return member.build != self_.build; });
  return own;
}

std::map<std::string, std::string> Membership::query_addresses(BuildId build) const {
  std::map<std::string, std::string> all;
  for (const auto& [id, bytes] : registry_->members()) {
    const Enrolment member = enrolment_in(bytes);
    if (member.candidate.build != build || member.query_address.empty()) continue;
    all[member.candidate.address] = member.query_address;
  }
  return all;
}

std::string Membership::differences_from(BuildId build) const {
  std::set<std::string> differences;
  for (const auto& [id, bytes] : registry_->members()) {
    const Enrolment member = enrolment_in(bytes);
    if (member.candidate.build != build) continue;
    for (const auto& [name, value] : member.terms) {
      if (!terms_.contains(name) || terms_.at(name) != value) differences.insert(name);
    }
  }
  if (differences.empty()) differences.insert("version of Tine");
  return fmt::format("another {}", fmt::join(differences, " and another "));
}

ClusterRecord Membership::found(std::optional<ClusterRecord> record) const {
  if (record) return std::move(*record);
  throw Error(fmt::format("the job's ledger has gone from ZooKeeper at {}; restore it",
                          node_.cluster.path));
}

}  // namespace tine::detail
