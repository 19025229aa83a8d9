#include "model.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tine::simulator {
namespace {

/// Members ask for snapshots at 256, and a few more epochs pass before each slot has two.
constexpr std::size_t kMaxHistory = 300;

}  // namespace

void Model::on_logged(Epoch epoch, WorkerId slot, const Delta& delta) {
  require(logged_.try_emplace({delta.txid, epoch, slot}, *delta.outbox).second,
          "slot {} logged txid {} twice in epoch {}", slot, delta.txid, epoch);
}

void Model::on_written(const ClusterRecord& before, const ClusterRecord& after) {
  const LedgerEntry& entry = after.entry;
  require(entry.epoch >= before.entry.epoch && entry.txid >= before.entry.txid,
          "the ledger went back from txid {} of epoch {} to txid {} of epoch {}", before.entry.txid,
          before.entry.epoch, entry.txid, entry.epoch);
  require(after.history.size() <= kMaxHistory, "the history has {} epochs", after.history.size());
  while (committed() < entry.txid) commit(entry.epoch, after.layout.workers());
  check_offsets(entry.progress);

  if (entry.epoch != before.entry.epoch) {
    for (std::size_t id = 0; id < entry.progress.partitions.size(); ++id) {
      ends_[id] = std::ssize(input_[id]);
    }
  }
  if (after.layout.number != before.layout.number) {
    require(all_published(), "the layout changed before the sinks had all output");
  }
  if (after.layout.drained > before.layout.drained) {
    require(all_published(), "the ledger says that the sinks have all output");
  }
  if (after.ending && !after.ending->failure) {
    require(all_published(), "the run ended before the sinks had all output");
    require(std::ranges::equal(commits_.back().offsets, ends_, std::greater_equal()),
            "the run ended before it had caught up");
  }
}

void Model::commit(Epoch epoch, std::uint32_t workers) {
  Commit& next = commits_.emplace_back(Commit{commits_.back().balances, commits_.back().offsets});
  const TxId txid = committed();
  std::vector<Leg> legs;
  std::array<Offsets, kKeys> reached{};
  for (WorkerId slot = 0; slot < workers; ++slot) {
    const auto found = logged_.find({txid, epoch, slot});
    require(found != logged_.end(), "txid {} was decided before slot {} had logged it", txid, slot);
    next.output[slot] = found->second;
    for (const Leg& leg : rows_of(found->second)) {
      require(leg.balance == (next.balances[leg.key] += leg.amount),
              "txid {} built on a wrong balance of key {}", txid, leg.key);
      require(std::exchange(reached[leg.key][leg.partition], leg.offset) <= leg.offset,
              "txid {} has records out of order at key {}", txid, leg.key);
      legs.push_back(leg);
    }
  }

  std::ranges::sort(legs, {},
                    [](const Leg& leg) { return std::tie(leg.partition, leg.offset, leg.amount); });
  require(legs.size() % 2 == 0, "txid {} has half a transfer", txid);
  for (std::size_t at = 0; at < legs.size(); at += 2) {
    const Leg& debit = legs[at];
    const Leg& credit = legs[at + 1];
    const Transfer& record = input_[debit.partition][debit.offset];
    require(credit.partition == debit.partition && credit.offset == debit.offset &&
                credit.amount == -debit.amount && debit.key == record.from &&
                credit.key == record.to,
            "txid {} has a torn transfer at {}@{}", txid, debit.partition, debit.offset);
    pass_poison(debit.partition, debit.offset);
    ++next.offsets[debit.partition];
  }
}

void Model::check_offsets(const Progress& progress) {
  for (std::uint32_t id = 0; id < progress.partitions.size(); ++id) {
    pass_poison(id, progress.partitions[id].position.offset);
  }
  const Offsets& offsets = commits_.back().offsets;
  const auto counter = progress.counters.find("records");
  const std::uint64_t counted = counter == progress.counters.end() ? 0 : counter->second;
  require(counted == std::accumulate(offsets.begin(), offsets.end(), std::uint64_t{0}),
          "the ledger miscounts {} records at txid {}", counted, committed());
}

void Model::pass_poison(std::uint32_t partition, std::int64_t offset) {
  std::int64_t& next = commits_.back().offsets[partition];
  require(next <= offset, "txid {} reads {}@{} again", committed(), partition, offset);
  for (; next < offset; ++next) {
    require(input_[partition][next].poison, "txid {} skips {}@{}", committed(), partition, next);
  }
}

void Model::on_published(WorkerId slot, const Delta& delta) {
  const TxId txid = delta.txid;
  require(txid <= committed(), "slot {} published txid {}, which is not decided", slot, txid);
  require(txid > published_[slot] && !has_output(slot, published_[slot], txid - 1),
          "slot {} published txid {} after txid {}", slot, txid, published_[slot]);
  require(*delta.outbox == commits_[txid].output[slot],
          "slot {} published rows that txid {} did not commit", slot, txid);
  published_[slot] = txid;
}

void Model::on_answered(const Query& query, TxId txid, const Balances& balances) {
  check_state("a query", {}, txid, balances);
  require(txid >= query.seen, "a query went back from txid {} to {}", query.seen, txid);
  require(std::ranges::equal(commits_[txid].offsets, query.written, std::greater_equal()),
          "a query at txid {} missed a record that it waited for", txid);
  highest_answer_ = std::max(highest_answer_, txid);
}

void Model::check_state(std::string_view what, const Placement& placement, TxId txid,
                        const Balances& balances) const {
  require(txid <= committed(), "{} shows txid {}, which is not decided", what, txid);
  require(balances == share_of(commits_[txid].balances, placement),
          "{} shows balances that txid {} did not commit", what, txid);
}

bool Model::has_output(WorkerId slot, TxId after, TxId through) const {
  while (++after <= through) {
    if (!commits_[after].output[slot].empty()) return true;
  }
  return false;
}

bool Model::all_committed() const {
  for (std::size_t id = 0; id < input_.size(); ++id) {
    if (commits_.back().offsets[id] < std::ssize(input_[id])) return false;
  }
  return true;
}

bool Model::all_published() const {
  for (WorkerId slot = 0; slot < kMaxWorkers; ++slot) {
    if (has_output(slot, published_[slot], committed())) return false;
  }
  return true;
}

}  // namespace tine::simulator
