#pragma once

#include "site.hpp"

// How a release becomes a process.
namespace tine::node {

/// What the job's place in its life asks of a process that starts now.
struct alignas(4) Orders {
  bool active = false;
  /// Once a job has started, the path in its --from-savepoint may hold another savepoint, or none.
  bool may_restore = false;
  /// A version that is being replaced would take the job back if it started again.
  bool may_start = true;
};

inline fs::path log_in(const fs::path& directory) { return directory / "log"; }

/// The release of a bundle whose files have been uploaded. Throws if it cannot run under a node.
/// With `kept`, the files are that release's.
Release release_of(const Site& site, const detail::Bundle& bundle, const Release* kept = nullptr);

/// The flags after an upgrade that keeps the job's. Leave to lose or replace anything holds for one
/// version only.
std::vector<std::string> upgraded_flags(const std::vector<std::string>& kept,
                                        const std::vector<std::string>& added,
                                        std::uint64_t version);

/// Whether it can start while the version before it runs: it has no port of its own, and no
/// --rewind.
bool runs_beside_another(const Release& release);

/// The resident bytes past which each of its processes is killed.
std::uint64_t memory_limit_of(const Release& release);

/// Unpacks the job's bundle under `directory`, where the program also keeps its data and log.
/// `verb` is `run` or `check`, and `port` is for its queries.
Program prepare(const Site& site, const JobRecord& job, const std::string& verb, Orders orders,
                const fs::path& directory, std::uint16_t port = 0);

/// Runs the job's `check` on this node. Returns why it failed, or nothing.
std::string run_check(const Site& site, const JobRecord& job, Time deadline);

}  // namespace tine::node
