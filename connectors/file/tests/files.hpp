#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace tine::test {

inline void put(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path) << bytes;
}

inline void append(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::app) << bytes;
}

inline std::string contents(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace tine::test
