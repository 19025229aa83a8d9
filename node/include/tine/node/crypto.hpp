#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Each gives lower-case hex.
namespace tine::node {

std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& file);
/// Unguessable.
std::string random_hex(std::size_t bytes);

}  // namespace tine::node
