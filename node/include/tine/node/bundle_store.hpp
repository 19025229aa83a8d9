#pragma once

#include <mutex>
#include <set>

#include "tine/detail/node_service.hpp"
#include "tine/node/files.hpp"

namespace tine::node {

inline constexpr std::uint64_t kMaxBundleBytes = std::uint64_t{4} << 30;
inline constexpr std::size_t kMaxBundleFiles = 10'000;

/// Uploaded files, each named by its SHA-256, in a directory that all nodes share. A bundle's list
/// of files, its manifest, is one of them. Safe on any thread.
class BundleStore {
 public:
  BundleStore(fs::path directory, std::string node);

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
  std::vector<detail::BundleFile> files_of(const std::string& manifest) const;
  [[noreturn]] void drop_damaged(const std::string& sum) const;

  const fs::path directory_;
  const std::string node_;
  std::mutex uploading_;
};

}  // namespace tine::node
