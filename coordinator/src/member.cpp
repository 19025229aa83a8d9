#include "tine/detail/member.hpp"

#include <utility>

namespace tine::detail {
namespace {

/// Past this many epochs in the ledger's history, snapshots are taken so that it can be pruned.
constexpr std::size_t kLongHistory = 256;

}  // namespace

void Member::on_message(ToMember message) {
  std::visit(Overloaded{
                 [&](ClusterRecord& record) { on_record(std::move(record)); },
                 [&](auto& other) {
                   if (record_.slot_of(id_)) commands_.emplace_back(Tell{std::move(other)});
                 },
             },
             message);
}

void Member::on_record(ClusterRecord record) {
  if (record.serial <= record_.serial) return;
  const ClusterRecord before = std::exchange(record_, std::move(record));
  if (record_.ends(id_)) {
    commands_.emplace_back(End{record_.ending->failure});
    return;
  }
  const std::optional<WorkerId> slot = record_.slot_of(id_);
  const bool keeps = slot && before.slot_of(id_) == slot &&
                     before.seats[*slot].since == record_.seats[*slot].since;
  if (!keeps) {
    unregistered_.reset();
    asked_for_.reset();
    broken_.reset();
    if (before.slot_of(id_)) commands_.emplace_back(Leave{});
    if (!slot) return;
    commands_.emplace_back(Take{*slot});
  }
  if (!keeps || record_.entry.epoch != before.entry.epoch) {
    commands_.emplace_back(Tell{Reset{record_.entry}});
  } else {
    commands_.emplace_back(Tell{Decided{record_.entry}});
  }
  tend_snapshots(*slot, !keeps ||
                            before.layout.snapshots[*slot] != record_.layout.snapshots[*slot] ||
                            before.layout.origin != record_.layout.origin ||
                            before.layout.next != record_.layout.next);
}

void Member::tend_snapshots(WorkerId slot, bool registered) {
  const Layout& layout = record_.layout;
  if (registered) commands_.emplace_back(Trim{layout.unneeded_through(slot)});
  const auto is_registered = [&](TxId txid) { return layout.has_snapshot(slot, txid); };
  if (unregistered_ && is_registered(unregistered_->txid)) unregistered_.reset();

  const TxId txid = record_.entry.txid;
  const bool waiting = asked_for_ && !is_registered(*asked_for_);
  const bool renews =
      layout.renew_from && txid >= *layout.renew_from && !is_registered(*layout.renew_from);
  const bool wanted =
      record_.draining || ((renews || record_.history.size() > kLongHistory) && !waiting);
  if (!wanted || is_registered(txid) || asked_for_ == txid) return;
  asked_for_ = txid;
  commands_.emplace_back(Checkpoint{});
}

void Member::on_snapshot(const Snapshot& snapshot) {
  unregistered_ = snapshot;
  remind();
}

void Member::on_broken(Failure failure) {
  if (!broken_) broken_ = std::move(failure);
  remind();
}

void Member::remind() {
  const Epoch epoch = record_.entry.epoch;
  if (unregistered_) commands_.emplace_back(Send{SnapshotTaken{epoch, *unregistered_}});
  if (broken_) commands_.emplace_back(Send{Failed{epoch, *broken_}});
}

std::vector<Member::Command> Member::advance() { return std::exchange(commands_, {}); }

}  // namespace tine::detail
