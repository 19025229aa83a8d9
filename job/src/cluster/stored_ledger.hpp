#pragma once

#include "tine/detail/cluster_record.hpp"

namespace tine::detail {

/// A cluster's record in the registry. For one thread. Calls throw as the registry's do.
///
/// One value, the head, is the commit point. Its progress is abridged against a few layers: values
/// that were written earlier, each abridged against those below it. When the head has carried
/// partitions that no longer move for long enough, they go into a new layer.
class StoredLedger {
 public:
  explicit StoredLedger(Registry& registry) : registry_(registry) {}

  /// Does nothing if there is a ledger of the same birth.
  void create(const ClusterRecord& first);

  std::optional<ClusterRecord> read();
  /// It is cheaper, since it leaves the entry's progress empty.
  std::optional<ClusterRecord> read_head() const;

  /// Of the last `read` or `write`.
  Registry::Version version() const { return version_; }
  /// False unless the ledger is still at `version`.
  bool write(const ClusterRecord& record, Registry::Version version);

 private:
  struct Layer {
    std::uint32_t number = 0;
    std::uint64_t hash = 0;
    std::size_t bytes = 0;
    /// Whole.
    Progress progress;
  };
  /// From the bottom up. Each is over twice the size of the next.
  using Layers = std::vector<Layer>;

  static const Progress& top_of(const Layers& layers);
  /// Returns false if another coordinator has taken over.
  bool add_layer(Layers& layers, const Progress& progress);

  Registry& registry_;
  // As of `version_`.
  Registry::Version version_ = 0;
  Layers layers_;
  Progress progress_;
  /// This object wrote that version, and has tried no write since.
  bool is_author_ = false;
  /// The bytes that heads have repeated since the last layer.
  std::size_t repeated_ = 0;
};

}  // namespace tine::detail
