#include "new_project.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "output.hpp"
#include "template_files.hpp"
#include "tine/detail/installation.hpp"
#include "tine/node/files.hpp"

namespace tine::cli {
namespace {

namespace fs = std::filesystem;

/// What the template calls its job.
constexpr std::string_view kTemplateName = "my-job";

/// The directory's name, made fit for CMake, a shell and a node.
std::string project_name(const fs::path& directory) {
  constexpr std::size_t kLongestProjectName = 64;
  std::string name = fs::canonical(directory).filename();
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, '-');
  boost::trim_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return name.empty() ? std::string(kTemplateName) : name.substr(0, kLongestProjectName);
}

void make_empty_directory(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error && fs::is_empty(directory, error)) return;
  throw Error(fmt::format("cannot write a project into {}: {}; name a new or empty directory",
                          directory.string(), error ? error.message() : "it is not empty"));
}

}  // namespace

void write_project(const fs::path& directory) {
  make_empty_directory(directory);
  const std::string name = project_name(directory);
  for (const auto& [file, text] : kTemplateFiles) {
    node::append_file(directory / file,
                      boost::replace_all_copy(std::string(text), kTemplateName, name));
  }
  print_line(fmt::format(
      R"(Wrote the job {name} into {directory}. To build, test and run it there:

  cmake -S . -B build -DCMAKE_PREFIX_PATH="{prefix}"
  cmake --build build --parallel
  ctest --test-dir build --output-on-failure
  build/bin/{name} run --data {name}.tine --source sentences=file:job.cpp --until-caught-up
  "{prefix}/bin/tine" dump --data {name}.tine counts --top 10)",
      fmt::arg("name", name), fmt::arg("directory", directory.string()),
      fmt::arg("prefix", detail::own_prefix().string())));
  if (detail::is_self_contained()) {
    print_line(
        "\nThis copy of Tine has no C++ headers or libraries. First install those, as "
        "docs/install.md says.");
  }
}

}  // namespace tine::cli
