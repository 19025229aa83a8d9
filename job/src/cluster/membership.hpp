#pragma once

#include "node.hpp"
#include "snapshot_shelf.hpp"
#include "stored_ledger.hpp"
#include "tine/detail/cluster_messages.hpp"

namespace tine::detail {

/// One session with the registry, as a member of this job. Safe on any thread. Calls block, and
/// throw Retry if the registry does not answer.
class Membership {
 public:
  /// Creates what a first run needs, checks that this process fits the rest, and joins. A misfit
  /// throws Error. `changed` is as for RegistryFactory.
  Membership(Node& node, std::function<void()> changed);

  const Candidate& self() const { return self_; }
  const Catalog& catalog() const { return catalog_; }
  LogService& log() const { return *log_; }
  const SnapshotShelf& shelf() const { return *shelf_; }
  bool expired() const { return registry_->expired(); }

  /// Lists this process as a member, or says anew whether it is active.
  MemberId enrol();
  bool evict(MemberId member) { return registry_->evict(member); }

  /// Those who run the same job in the same way, the oldest first.
  std::vector<Candidate> candidates() const;
  /// Of those of them who take queries, by their address for peers.
  std::map<std::string, std::string> query_addresses() const;

  /// It must not outlive this.
  StoredLedger ledger() const { return StoredLedger(*registry_); }
  /// What was read from a ledger. Throws Error if there was none.
  ClusterRecord found(std::optional<ClusterRecord> record) const;
  ClusterRecord read_ledger() const { return found(ledger().read()); }
  /// Without the entry's progress.
  ClusterRecord read_head() const { return found(ledger().read_head()); }

 private:
  /// By what it is called in a message, what all members must agree on.
  using Terms = std::map<std::string, std::uint64_t>;

  void open_job(const std::optional<WorkerDisk>& disk);
  void check_elders() const;
  void update_catalog();
  Catalog fitted(const Catalog& stored, std::vector<std::string>* notes = nullptr) const;

  const Node& node_;
  const Terms terms_;
  std::unique_ptr<Registry> registry_;
  std::unique_ptr<LogService> log_;
  std::optional<SnapshotShelf> shelf_;
  Catalog catalog_;
  Candidate self_;
  std::mutex enrolling_;
};

}  // namespace tine::detail
