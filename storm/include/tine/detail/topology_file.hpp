#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tine {
class Topology;
}

namespace tine::detail {

/// A job that a YAML file describes.
struct TopologyFile {
  std::string name;
  std::function<void(Topology&)> build;
};

/// This, and then `build`, throw tine::Error with the file's name and the place in it.
TopologyFile read_topology_file(const std::filesystem::path& path);

}  // namespace tine::detail
