// The part of RowCache that keeps rows in key order.
#include "row_order.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kSlotsForAnOrder = 8;
constexpr std::size_t kOrdersAhead = 8;

std::string_view owner_of(const Schema& owner, std::string_view key) try {
  ByteReader in(key);
  skip_key(owner, in);
  return key.substr(0, key.size() - in.rest().size());
} catch (const Error&) {
  // A migration that was given up may have left keys of another type, which are only erased.
  return key;
}

}  // namespace

void RowCache::set_owner(const Schema& owner) {
  owner_ = &owner;
  split_orders();
}

RowOrder& RowCache::order_of(Shard shard, std::string_view key) {
  if (owner_ == nullptr) return in_order_[shard - first_shard_];
  return in_order_[stable_hash(owner_of(*owner_, key)) & (in_order_.size() - 1)];
}

void RowCache::prefetch_order(const Row& row) {
  if (owner_ != nullptr) __builtin_prefetch(&order_of(row.shard_, row.key()));
}

void RowCache::split_orders() {
  Slots<RowOrder> former =
      std::exchange(in_order_, Slots<RowOrder>(slots_.size() / kSlotsForAnOrder));
  for (std::size_t at = 0; at < former.size(); ++at) {
    if (at + kOrdersAhead < former.size()) former[at + kOrdersAhead].prefetch_rows();
    while (Row* const row = former[at].dismantle()) order_of(row->shard_, row->key()).insert(*row);
  }
}

void RowCache::prefetch_owners(std::span<const std::string> owners) {
  std::vector<RowOrder*> orders;
  orders.reserve(owners.size());
  for (const std::string& owner : owners) {
    const std::uint64_t hash = stable_hash(owner);
    __builtin_prefetch(orders.emplace_back(&in_order_[hash & (in_order_.size() - 1)]));
  }
  for (RowOrder* const order : orders) order->prefetch_rows();
}

}  // namespace tine::detail
