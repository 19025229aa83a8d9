#include "slot_copy.hpp"

#include <thread>

namespace tine::detail {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// What a copy has not checkpointed is read from the log again at a takeover. The second holds once
// it has caught up.
constexpr std::size_t kMostUncheckpointedBytes = std::size_t{32} << 20;
constexpr std::size_t kUsualUncheckpointedBytes = std::size_t{4} << 20;

fs::path copies_of(const Node& node) { return node.options.data / "standby"; }
fs::path copy_of(const Node& node, WorkerId slot) { return copies_of(node) / std::to_string(slot); }
fs::path next_copy_of(const Node& node) { return node.options.data / "next"; }
fs::path trash_of(const Node& node) { return node.options.data / "trash"; }

void discard(const Node& node, const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return;
  fs::create_directory(trash_of(node), ignored);
  fs::rename(folder, trash_of(node) / first_uuid(""), ignored);
}

/// A crash may have left no directory of any kind.
WorkerDirectory open_copy(const fs::path& folder) try {
  return WorkerDirectory(folder);
} catch (const Error&) {
  fs::remove_all(folder);
  return WorkerDirectory(folder);
}

/// Nothing, too, if it is of an earlier job or its ledger.
std::optional<TxId> copied_txid(const WorkerDirectory& copy, const Catalog& catalog,
                                const ClusterRecord& record, WorkerId slot) try {
  return usable_txid(copy, catalog, record, slot);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

SlotCopy::SlotCopy(Setting setting, WorkerId slot, Place place)
    : setting_(std::move(setting)),
      slot_(slot),
      place_(place),
      log_(setting_.membership, slot, setting_.cancelled) {}

bool SlotCopy::catch_up(const ClusterRecord& record, const Catalog& catalog) try {
  const Layout& layout = record.layout;
  if (store_ && (is_broken_ || revealed_ < layout.logged_after(slot_))) store_.reset();
  if (!store_) open(record, catalog);
  log_.replay(record, revealed_, record.entry.txid, [&](const Delta& delta) {
    for (; !store_->has_room(); std::this_thread::sleep_for(10ms)) {
      if (is_broken_ || setting_.cancelled()) throw Retry("its checkpoints have stopped");
    }
    store_->reveal(delta);
    revealed_ = delta.txid;
    unsaved_bytes_ += delta.changes->size() + delta.outbox->size();
  });
  const TxId on_disk = store_->checkpointed();
  const bool is_fit = on_disk >= layout.logged_after(slot_);
  // The log will be trimmed through the worker's newest snapshot.
  if (!is_fit || layout.has_snapshot(slot_, on_disk + 1) ||
      unsaved_bytes_ > kUsualUncheckpointedBytes) {
    store_->checkpoint_now();
    unsaved_bytes_ = 0;
  }
  return is_fit;
} catch (const Error&) {
  store_.reset();
  throw;
}

void SlotCopy::open(const ClusterRecord& record, const Catalog& catalog) {
  Node& node = setting_.node;
  const bool stays = place_ == Place::own && usable_txid(node.directory, catalog, record, slot_);
  if (!stays && !folder_)
    folder_ = open_copy(place_ == Place::next ? next_copy_of(node) : copy_of(node, slot_));
  WorkerDirectory& directory = stays ? node.directory : folder_.value();
  if (!stays && !copied_txid(directory, catalog, record, slot_)) restore(record.layout, catalog);
  is_broken_ = false;
  store_ = directory.open(catalog,
                          {.block_cache_bytes = setting_.memory / 4,
                           .checkpoint_bytes = std::min(setting_.memory, kMostUncheckpointedBytes),
                           .on_failure = [this](const std::exception_ptr&) { is_broken_ = true; }});
  revealed_ = store_->checkpointed();
}

void SlotCopy::restore(const Layout& layout, const Catalog& catalog) {
  const SnapshotDamaged newest{layout.number - (place_ == Place::next ? 1 : 0),
                               restore_points(layout, slot_).front().txid};
  try {
    if (restore_slot(folder_.value(), setting_.membership.shelf(), catalog, layout, slot_,
                     "copying", setting_.cancelled)) {
      return;
    }
  } catch (const Error&) {
    setting_.on_damage(newest);
    throw;
  }
  setting_.on_damage(newest);
}

bool adopt_copy(Node& node, const Membership& membership, const ClusterRecord& record,
                WorkerId slot) {
  const Catalog& catalog = membership.catalog();
  std::optional<TxId> held = usable_txid(node.directory, catalog, record, slot);
  for (const fs::path& folder : {copy_of(node, slot), next_copy_of(node)}) {
    if (!fs::exists(folder)) continue;
    WorkerDirectory copy = open_copy(folder);
    const std::optional<TxId> copied = copied_txid(copy, catalog, record, slot);
    if (copied <= held) continue;
    node.directory.adopt(copy);
    held = copied;
  }
  return held.has_value();
}

void discard_copies(const Node& node) { discard(node, copies_of(node)); }
void discard_next_copy(const Node& node) { discard(node, next_copy_of(node)); }

void empty_trash(const Node& node) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(trash_of(node), ignored))
    fs::remove_all(entry, ignored);
}

}  // namespace tine::detail
