#pragma once

#include "membership.hpp"
#include "slot_disk.hpp"

namespace tine::detail {

/// A slot's state in a folder below --data, which follows the delta log.
class SlotCopy {
 public:
  struct Setting {
    Node& node;
    const Membership& membership;
    std::size_t memory;
    Cancelled cancelled;
    std::function<void(SnapshotDamaged)> on_damage;
  };
  /// A former worker goes on in its `own` directory, for as long as the log covers that.
  enum class Place { own, standby, next };

  SlotCopy(Setting setting, WorkerId slot, Place place);

  /// Brings it to the record's txid, and returns whether the log goes on from what is on disk.
  /// After a failure it starts over.
  bool catch_up(const ClusterRecord& record, const Catalog& catalog);

 private:
  void open(const ClusterRecord& record, const Catalog& catalog);
  void restore(const Layout& layout, const Catalog& catalog);

  const Setting setting_;
  const WorkerId slot_;
  const Place place_;
  SlotReplay log_;
  std::atomic<bool> is_broken_ = false;
  std::optional<WorkerDirectory> folder_;
  std::unique_ptr<Store> store_;
  TxId revealed_ = 0;
  /// Since it last asked for a checkpoint.
  std::size_t unsaved_bytes_ = 0;
};

/// Moves a copy of the slot into the node's directory, if that is then further on. Returns
/// whether the log goes on from what that directory holds.
bool adopt_copy(Node& node, const Membership& membership, const ClusterRecord& record,
                WorkerId slot);

// These two are quick, and leave the slow part to `empty_trash`, which is safe on any thread.
void discard_copies(const Node& node);
void discard_next_copy(const Node& node);
void empty_trash(const Node& node);

}  // namespace tine::detail
