#pragma once

#include <array>

#include "tine/detail/cluster_record.hpp"
#include "tine/detail/shard.hpp"

// The simulated job. Each record moves an amount, which its function picks at random, from one key
// to another. Each of the two legs is a row of output.
namespace tine::simulator {

using namespace detail;

/// Each key is a shard.
inline constexpr std::uint32_t kKeys = 12;
inline constexpr std::uint32_t kMaxPartitions = 4;
inline constexpr std::uint32_t kMaxWorkers = 4;

using Balances = std::array<std::int64_t, kKeys>;
using Offsets = std::array<std::int64_t, kMaxPartitions>;

struct Transfer {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  /// The function throws on it.
  bool poison = false;
};

/// By partition and offset.
using Input = std::vector<std::vector<Transfer>>;

struct Leg {
  std::uint32_t partition = 0;
  std::int64_t offset = 0;
  std::uint32_t key = 0;
  std::int64_t amount = 0;
  /// The key's, after this leg.
  std::int64_t balance = 0;

  BOOST_DESCRIBE_CLASS(Leg, (), (partition, offset, key, amount, balance), (), ())
};

WorkerId slot_of_key(std::uint32_t key, std::uint32_t workers);
/// With the keys of other slots at 0.
Balances share_of(Balances all, const Placement& placement);

/// Books the legs on top of `balances`.
Delta book(TxId txid, std::vector<Leg> legs, Balances balances);
void apply_changes(const Delta& delta, Balances& balances);
/// For OriginLog.
void select_changes(std::string_view changes, const std::function<bool(Shard)>& keeps,
                    std::string& out);
std::vector<Leg> rows_of(const std::string& outbox);

}  // namespace tine::simulator
