#pragma once

#include "node.hpp"
#include "snapshot_shelf.hpp"
#include "stored_ledger.hpp"
#include "tine/detail/cluster_messages.hpp"

namespace tine::detail {

inline constexpr const char* kCatalogMovedOn = "another build has changed the catalog";

/// One session with the registry, as a member of this job. Safe on any thread. Calls block, and
/// throw Retry if the registry does not answer.
class Membership {
 public:
  /// Creates what a first run needs, checks that this process fits the rest, and joins. A misfit
  /// throws Error. `changed` is as for RegistryFactory.
  Membership(Node& node, std::function<void()> changed);

  /// As it joined.
  const Candidate& self() const { return self_; }
  const Catalog& catalog() const { return catalog_; }
  LogService& log() const { return *log_; }
  const SnapshotShelf& shelf() const { return *shelf_; }
  bool expired() const { return registry_->expired(); }

  /// Lists this process as a member, or says anew whether it is active and what is amended.
  MemberId enrol();
  /// Changes what the next `enrol` says. It does not block.
  void amend(const std::function<void(Candidate&)>& change);
  bool is_amended() const;
  bool evict(MemberId member) { return registry_->evict(member); }

  // The oldest comes first.
  std::vector<Candidate> all_candidates() const;
  /// Those of this build.
  std::vector<Candidate> candidates() const;
  /// Of the members of that build who take queries, by their address for peers.
  std::map<std::string, std::string> query_addresses(BuildId build) const;
  /// In words, what this build has otherwise than the members of another.
  std::string differences_from(BuildId build) const;

  /// That of the build in force, once it has filled the slots.
  Catalog stored_catalog() const;
  /// Stores this build's, if the ledger still has the build in force. Throws Error if it no longer
  /// fits.
  void install_catalog();
  /// False if this process must join anew, since the stored one has moved on from `catalog`.
  bool has_stored_catalog() const;
  /// The same for a build that waits its turn.
  bool could_install_catalog() const;

  /// It must not outlive this.
  StoredLedger ledger() const { return StoredLedger(*registry_); }
  /// What was read from a ledger. Throws Error if there was none.
  ClusterRecord found(std::optional<ClusterRecord> record) const;
  ClusterRecord read_ledger() const { return found(ledger().read()); }
  /// Without the entry's progress.
  ClusterRecord read_head() const { return found(ledger().read_head()); }

 private:
  /// By what it is called in a message, what the members of a build agree on.
  using Terms = std::map<std::string, std::uint64_t>;

  void open_job(const std::optional<WorkerDisk>& disk);
  Registry::Value read_catalog() const;
  Catalog fitted(const Catalog& stored, std::vector<std::string>* notes = nullptr) const;

  const Node& node_;
  const Terms terms_;
  std::unique_ptr<Registry> registry_;
  std::unique_ptr<LogService> log_;
  std::optional<SnapshotShelf> shelf_;
  Catalog catalog_;
  /// The stored catalog that it was made from.
  std::string fitted_to_;
  Candidate self_;
  std::mutex enrolling_;
  mutable std::mutex amending_;
  Candidate amended_;
  Candidate listed_;
};

}  // namespace tine::detail
