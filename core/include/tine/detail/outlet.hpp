#pragma once

#include <cstddef>

namespace tine::detail {

/// One output of a plan's node.
struct Outlet {
  std::size_t node = 0;
  std::size_t output = 0;
};

}  // namespace tine::detail
