#pragma once

#include <string>

namespace tine {

/// Binary data, where a std::string is text. JSON and CSV have it as base64.
struct Bytes {
  std::string data;

  auto operator<=>(const Bytes&) const = default;
};

}  // namespace tine
