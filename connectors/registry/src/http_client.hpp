#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "tine/detail/properties_file.hpp"

namespace tine::detail {

/// Calls a schema registry, one request at a time, over a connection that it keeps.
class RegistryHttp {
 public:
  struct Reply {
    long status = 0;
    std::string body;
  };

  /// Throws Error if the URL or the properties are wrong.
  RegistryHttp(std::string url, std::filesystem::path properties);
  ~RegistryHttp();

  /// A POST if there is a body. Throws Retry if no whole reply comes.
  Reply call(const std::string& path, const std::string& body);
  const std::string& url() const { return url_; }

 private:
  Properties read_properties() const;

  std::string url_;
  std::filesystem::path properties_file_;
  bool is_private_ = false;
  std::mutex mutex_;
  void* curl_ = nullptr;
};

}  // namespace tine::detail
