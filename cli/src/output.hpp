#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "tine/error.hpp"

namespace tine::cli {

inline void check_output(bool written) {
  if (!written) throw Error(fmt::format("cannot write the output: {}", std::strerror(errno)));
}

inline void print_line(std::string_view line) {
  check_output(fwrite_unlocked(line.data(), 1, line.size(), stdout) == line.size() &&
               putc_unlocked('\n', stdout) != EOF);
}

}  // namespace tine::cli
