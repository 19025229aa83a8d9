#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tine {
class Topology;
}

namespace tine::detail {

/// In a submitted topology's folder, the program that runs it, or a folder with that program and
/// its libraries. No file of the user's has this name, since hidden ones are not sent.
inline constexpr char kTopologyRunner[] = ".tine";

/// A job that a YAML file describes.
struct TopologyFile {
  std::string name;
  std::function<void(Topology&)> build;
};

/// This, and then `build`, throw tine::Error with the file's name and the place in it.
TopologyFile read_topology_file(const std::filesystem::path& path);

}  // namespace tine::detail
