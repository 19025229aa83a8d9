#pragma once

#include <fmt/core.h>

#include "record_check.hpp"
#include "tine/detail/abridgement.hpp"
#include "tine/detail/catalog_check.hpp"
#include "tine/detail/cluster_services.hpp"
#include "tine/detail/value_codec.hpp"
#include "tine/error.hpp"

// What a job keeps in the registry, and why a process may not fit it.
namespace tine::detail {

/// The first byte of each value.
inline constexpr char kFormat = 2;
inline const std::string kCatalog = "catalog";
inline const std::string kLedger = "ledger";

// The values of a StoredLedger.
struct LayerName {
  std::uint32_t number = 0;
  std::uint64_t hash = 0;

  BOOST_DESCRIBE_CLASS(LayerName, (), (number, hash), (), ())
};

struct LedgerHead {
  ClusterRecord record;
  /// From the bottom up.
  std::vector<LayerName> layers;
  std::optional<Abridgement> abridgement;

  static constexpr std::size_t kMembersInFormat1 = 1;
  BOOST_DESCRIBE_CLASS(LedgerHead, (), (record, layers, abridgement), (), ())
};

struct ProgressLayer {
  Progress progress;
  std::optional<Abridgement> abridgement;

  BOOST_DESCRIBE_CLASS(ProgressLayer, (), (progress, abridgement), (), ())
};

template <class T>
std::string versioned(const T& value) {
  return kFormat + encoded(value);
}

template <class T>
T unversioned(const std::string& name, std::string_view bytes) {
  if (!bytes.empty() && bytes.front() > kFormat) {
    throw Error(fmt::format(
        "the {} in ZooKeeper has a newer format; run the newer Tine that wrote it", name));
  }
  try {
    if (bytes.empty() || bytes.front() < 1) throw_damaged("it names no format");
    T value = decoded<T>(bytes.substr(1), static_cast<std::uint8_t>(bytes.front()));
    if constexpr (std::same_as<T, LedgerHead>) check_record(value.record);
    if constexpr (std::same_as<T, Catalog>) check_catalog(value);
    return value;
  } catch (const Error& error) {
    throw Error(fmt::format("the {} in ZooKeeper cannot be read ({}); check the path of --cluster",
                            name, error.what()));
  }
}

template <class T>
std::optional<T> read_stored(Registry& registry, const std::string& name) {
  const std::optional<Registry::Value> stored = registry.read(name);
  if (!stored) return std::nullopt;
  return unversioned<T>(name, stored->bytes);
}

inline void check_workers(std::uint32_t workers, const Catalog& catalog) {
  if (workers > catalog.shards)
    throw Error(fmt::format("--workers must be at most the number of shards, {}", catalog.shards));
}

[[noreturn]] inline void refuse_other_job(const std::string& cluster, const std::string& stored,
                                          const std::string& wanted) {
  throw Error(fmt::format(
      "the cluster {} runs the job \"{}\", not \"{}\"; give each job its own path in --cluster, "
      "or its own name in `tine submit`",
      cluster, stored, wanted));
}

[[noreturn]] inline void refuse_missing_snapshots(const std::string& root) {
  throw Error(fmt::format(
      "the job keeps its snapshots in {}, which is missing. Restore it, or give every process the "
      "same place as --snapshots",
      root));
}

/// `witness` is a directory of the job with that UUID.
[[noreturn]] inline void refuse_wiped(const std::string& cluster, const std::string& witness,
                                      std::string_view uuid) {
  throw Error(fmt::format(
      "{} belongs to the job {}, whose ledger is not in ZooKeeper at {}. ZooKeeper was wiped, or "
      "--cluster is wrong: restore or correct it. To start the job over, give it new --data and "
      "--snapshots directories",
      witness, uuid, cluster));
}

[[noreturn]] inline void refuse_unfinished_restore(const std::string& cluster) {
  throw Error(fmt::format(
      "the cluster {} began to start from a savepoint, and has not finished; give every process "
      "the same --from-savepoint",
      cluster));
}

[[noreturn]] inline void refuse_unfinished_rewind(const std::string& cluster) {
  throw Error(fmt::format(
      "the cluster {} began a --rewind, and has not finished; give every process that flag again",
      cluster));
}

}  // namespace tine::detail
