#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "tine/sink.hpp"

namespace tine {

/// What a store of your own keeps for each key. With the last batch that it includes, a batch that
/// is offered again is applied only to the keys that have not had it.
template <class S>
struct Versioned {
  std::string job_uuid;
  TxId txid = 0;
  S state{};

  bool operator==(const Versioned&) const = default;
  BOOST_DESCRIBE_CLASS(Versioned, (), (job_uuid, txid, state), (), ())
};

/// A store for `partition_persist`. It is copied once and used from one thread. Each key must be
/// written atomically, but a `multi_put` may fail halfway. Throw tine::Retry while the store is
/// away.
///
/// In a cluster, a paused process can finish an old `multi_put` after its successor's newer ones.
/// There, the write of a key must do nothing unless its txid is above the stored one.
template <class M, class K, class S>
concept BackingMap =
    std::copy_constructible<M> &&
    requires(M map, const std::vector<K>& keys, const std::vector<Versioned<S>>& values) {
      { map.multi_get(keys) } -> std::same_as<std::vector<std::optional<Versioned<S>>>>;
      map.multi_put(keys, values);
    };

}  // namespace tine
