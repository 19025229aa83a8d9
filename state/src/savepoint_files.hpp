#pragma once

#include <cstdint>
#include <string>

namespace tine::detail {

inline constexpr std::uint8_t kSavepointVersion = 1;
inline const std::string kSavepointIndexFile = "SAVEPOINT";
inline const std::string kSavepointRowsFile = "rows";

inline std::string savepoint_output_file(std::uint32_t slot) {
  return "output-" + std::to_string(slot);
}

}  // namespace tine::detail
