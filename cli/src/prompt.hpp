#pragma once

#include "command.hpp"

namespace tine::cli {

/// `tine sql`. With no terminal, the first mistake ends it, and is thrown.
void run_prompt(const Command& command);

}  // namespace tine::cli
