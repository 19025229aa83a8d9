#pragma once

#include <filesystem>

#include "tine/detail/schema_registry.hpp"

namespace tine::detail {

/// A client of Confluent's API, which remembers what it has found. `properties` is empty or a file
/// of credentials. Throws Error if that or the URL is wrong. It does not connect yet.
std::shared_ptr<SchemaRegistry> registry_client(const std::string& url,
                                                const std::filesystem::path& properties);

}  // namespace tine::detail
