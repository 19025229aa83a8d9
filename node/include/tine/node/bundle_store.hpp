#pragma once

#include <mutex>
#include <set>

#include "tine/detail/node_service.hpp"
#include "tine/detail/object_store.hpp"
#include "tine/node/files.hpp"

namespace tine::node {

// Each throws Error if a bundle may not have so many.
void check_bundle_bytes(std::uint64_t bytes);
void check_bundle_files(std::size_t files);

/// Uploaded files, each an object named by its SHA-256, in a place that all nodes share. A bundle's
/// list of files, its manifest, is one of them. Safe on any thread.
class BundleStore {
 public:
  /// Uploads are gathered in the node's own folder `parts`.
  BundleStore(detail::Location place, fs::path parts);

  /// As in tine.thrift.
  std::uint64_t upload(const std::string& sum, std::uint64_t size, std::uint64_t offset,
                       const std::string& chunk);
  /// Returns the SHA-256 of its manifest. Throws if a path is wrong or a file is missing.
  std::string add(const detail::Bundle& bundle) const;
  /// Makes `target`, whole or not at all, unless it exists. Every file is checked.
  void unpack(const std::string& manifest, const fs::path& target) const;
  /// Deletes old files that none of these manifests lists.
  void sweep(const std::set<std::string>& manifests) const;

 private:
  /// Keeps it from the sweeps of the next hours, and returns whether it is there and sound.
  bool claim(const std::string& sum) const;
  /// False if it is missing or damaged.
  bool read(const std::string& sum, const detail::TakeBytes& take) const;
  std::vector<detail::BundleFile> files_of(const std::string& manifest) const;
  [[noreturn]] void throw_lost(const std::string& sum) const;

  const detail::Location place_;
  const fs::path parts_;
  std::mutex uploading_;
};

}  // namespace tine::node
