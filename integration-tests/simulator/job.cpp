#include "job.hpp"

#include "tine/detail/value_codec.hpp"

namespace tine::simulator {

WorkerId slot_of_key(std::uint32_t key, std::uint32_t workers) {
  return static_cast<WorkerId>(owner_of(static_cast<Shard>(key), kKeys, workers));
}

Balances share_of(Balances all, const Placement& placement) {
  for (std::uint32_t key = 0; key < kKeys; ++key) {
    if (slot_of_key(key, placement.workers) != placement.slot) all[key] = 0;
  }
  return all;
}

Delta book(TxId txid, std::vector<Leg> legs, Balances balances) {
  std::string changes;
  std::string outbox;
  for (Leg& leg : legs) {
    leg.balance = balances[leg.key] += leg.amount;
    put_varint(changes, leg.key);
    put_signed(changes, leg.balance);
    encode_value(leg, outbox);
  }
  return {txid, std::make_shared<const std::string>(std::move(changes)),
          std::make_shared<const std::string>(std::move(outbox))};
}

void apply_changes(const Delta& delta, Balances& balances) {
  for (ByteReader in(*delta.changes); !in.done();) {
    std::int64_t& balance = balances.at(in.varint());
    balance = in.signed_varint();
  }
}

void select_changes(std::string_view changes, const std::function<bool(Shard)>& keeps,
                    std::string& out) {
  for (ByteReader in(changes); !in.done();) {
    const std::uint64_t key = in.varint();
    const std::int64_t balance = in.signed_varint();
    if (!keeps(static_cast<Shard>(key))) continue;
    put_varint(out, key);
    put_signed(out, balance);
  }
}

std::vector<Leg> rows_of(const std::string& outbox) {
  std::vector<Leg> rows;
  for (ByteReader in(outbox); !in.done();) rows.push_back(read_value<Leg>(in));
  return rows;
}

}  // namespace tine::simulator
