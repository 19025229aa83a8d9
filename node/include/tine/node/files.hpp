#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

// A failure throws, naming the file.
namespace tine::node {

namespace fs = std::filesystem;

/// At most `most` bytes from `offset` on. Empty if there is no such file.
std::string read_file(const fs::path& file, std::uint64_t offset = 0,
                      std::uint64_t most = UINT64_MAX);
/// The same, from the end.
std::string read_end(const fs::path& file, std::uint64_t most);
/// All of a file that must exist, a block at a time.
void read_blocks(const fs::path& file, const std::function<void(std::string_view)>& take);
/// 0 if there is no such file.
std::uint64_t size_of(const fs::path& file);

void append_file(const fs::path& file, std::string_view bytes);
/// Durable and atomic. With `secret`, only the owner can ever read it.
void replace_file(const fs::path& file, std::string_view bytes, bool secret = false);

std::string_view last_lines(std::string_view text, std::size_t count);

}  // namespace tine::node
