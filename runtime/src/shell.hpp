#pragma once

#include <string>
#include <vector>

namespace tine::detail {

/// A command that a POSIX shell splits into exactly these words, except that the password in an
/// address is left out.
std::string shell_command(const std::vector<std::string>& words);

}  // namespace tine::detail
