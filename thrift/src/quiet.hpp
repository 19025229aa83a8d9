#pragma once

#include <thrift/TOutput.h>

#include <mutex>

namespace tine::detail {

/// Thrift prints each failure to stderr as well as throwing it.
inline void quieten_thrift() {
  static std::once_flag once;
  std::call_once(once, [] { apache::thrift::GlobalOutput.setOutputFunction([](const char*) {}); });
}

}  // namespace tine::detail
