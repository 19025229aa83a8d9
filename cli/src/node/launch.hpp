#pragma once

#include <chrono>

#include "site.hpp"

// How a release becomes a process.
namespace tine::cli {

/// The release of a bundle whose files have been uploaded. Throws if it cannot run under a node.
/// With `kept`, the files are that release's.
Release release_of(const Site& site, const detail::Bundle& bundle, const Release* kept = nullptr);

/// The flags that an upgrade keeps. Leave to lose or replace anything holds for one version.
std::vector<std::string> lasting(const std::vector<std::string>& arguments);

/// The resident bytes past which each of its processes is killed.
std::uint64_t memory_limit_of(const Release& release);

/// Unpacks the job's bundle under `directory`, where the program also keeps its data and log.
/// `verb` is `run` or `check`.
Program prepare(const Site& site, const Job& job, const std::string& verb, bool active,
                const fs::path& directory);

/// The last lines of `log` from `offset` on, to follow a message.
std::string last_words(const fs::path& log, std::uint64_t offset);

/// Runs the job's `check` on this node. Returns why it failed, or nothing.
std::string run_check(const Site& site, const Job& job, Time deadline);

}  // namespace tine::cli
