#pragma once

#include "http_client.hpp"
#include "tine/detail/schema_registry.hpp"

namespace tine::detail {

/// As RegistryHttp::call.
using RegistryCall =
    std::function<RegistryHttp::Reply(const std::string& path, const std::string& body)>;

/// A client that makes its requests through `call`. The URL is for messages.
std::shared_ptr<SchemaRegistry> registry_on(std::string url, RegistryCall call);

}  // namespace tine::detail
