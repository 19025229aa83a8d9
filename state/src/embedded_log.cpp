#include "embedded_log.hpp"

#include <fmt/core.h>
#include <rocksdb/convenience.h>

#include <array>

namespace tine::detail {
namespace {

constexpr std::string_view kLedgerKey = "ledger";
constexpr std::string_view kTrimmedKey = "trimmed";

std::string log_key(TxId txid) {
  std::string key;
  put_ordered(key, txid);
  return key;
}

}  // namespace

EmbeddedLog::EmbeddedLog(const Database& database) : database_(database) {}

LedgerEntry EmbeddedLog::decided() const {
  return database_.read<LedgerEntry>(database_.meta(), kLedgerKey).value_or(LedgerEntry{});
}

TxId EmbeddedLog::trimmed() const {
  return database_.read<TxId>(database_.meta(), kTrimmedKey).value_or(0);
}

LedgerEntry EmbeddedLog::raise_epoch() {
  LedgerEntry entry = decided();
  ++entry.epoch;
  database_.write_meta(kLedgerKey, entry, true);
  epoch_ = entry.epoch;
  decided_ = entry.txid;
  appended_.clear();
  return entry;
}

void EmbeddedLog::append(Epoch epoch, const Delta& delta) {
  if (epoch == epoch_) appended_.push_back(delta);
}

void EmbeddedLog::decide(const LedgerEntry& entry) {
  if (entry.epoch != epoch_ || entry.txid < decided_ || entry.txid - decided_ > appended_.size()) {
    throw Error(
        fmt::format("cannot decide txid {} of epoch {}: the ledger is at txid {} of epoch {}",
                    entry.txid, entry.epoch, decided_, epoch_));
  }
  const std::span deltas(appended_.data(), entry.txid - decided_);
  const std::string stored_entry = Database::versioned(entry);
  std::size_t bytes = stored_entry.size() + 64;
  for (const Delta& delta : deltas) bytes += delta.changes->size() + delta.outbox->size() + 64;

  rocksdb::WriteBatch batch(bytes);
  TxId txid = decided_;
  for (const Delta& delta : deltas) {
    if (delta.txid != ++txid)
      throw Error(fmt::format("txid {} was logged out of order", delta.txid));
    const std::string key = log_key(txid);
    const std::string header = Database::versioned(delta.changes->size());
    const rocksdb::Slice key_part(key);
    const std::array<rocksdb::Slice, 3> parts{header, *delta.changes, *delta.outbox};
    database_.check(batch.Put(database_.log(), {&key_part, 1}, {parts.data(), parts.size()}));
  }
  database_.check(batch.Put(database_.meta(), kLedgerKey, stored_entry));
  database_.write(batch, true);
  appended_.erase(appended_.begin(), appended_.begin() + std::ssize(deltas));
  decided_ = entry.txid;
}

void EmbeddedLog::replay(TxId after, TxId through, const std::function<void(Delta)>& visit) {
  if (after == through) return;
  if (after > through) {
    database_.throw_damaged(
        fmt::format("its state is at txid {}, ahead of its ledger at {}", after, through));
  }
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> entries(
      database_.db().NewIterator(options, database_.log()));
  entries->Seek(log_key(after + 1));
  for (TxId txid = after + 1; txid <= through; ++txid, entries->Next()) {
    database_.check(entries->status());
    if (!entries->Valid() || entries->key() != log_key(txid)) {
      database_.throw_damaged(fmt::format("its log has lost txid {}", txid));
    }
    ByteReader in(database_.unversioned(entries->value().ToStringView()));
    auto changes = std::make_shared<const std::string>(in.sized());
    visit({txid, std::move(changes), std::make_shared<const std::string>(in.rest())});
  }
}

void EmbeddedLog::trim(TxId through) {
  if (through <= trimmed()) return;
  database_.write_meta(kTrimmedKey, through, true);
  // Whole files go, with no tombstones to compact. What is left below the mark is never read.
  const std::string last = log_key(through);
  const rocksdb::Slice end(last);
  database_.check(rocksdb::DeleteFilesInRange(&database_.db(), database_.log(), nullptr, &end));
}

}  // namespace tine::detail
