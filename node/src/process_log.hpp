#pragma once

#include "tine/node/files.hpp"

// The file that takes a child's stdout and stderr.
namespace tine::node {

/// Moves a log that has grown too large to LOG.1, and returns whether it did.
bool rotate_log(const fs::path& log);

/// Its last lines, from before a rotation too, in at most `most` bytes.
std::string log_tail(const fs::path& log, std::size_t lines, std::uint64_t most);

/// Its last lines from `offset` on, to follow a message that says how the child ended.
std::string last_words(const fs::path& log, std::uint64_t offset);

}  // namespace tine::node
