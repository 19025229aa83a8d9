#include "child.hpp"

#include <fcntl.h>
#include <fmt/core.h>

namespace tine::node {
namespace {

detail::ChildProcess start_detached(const Program& program) {
  std::vector<std::string> environment = program.environment;
  if (const fs::path libraries = program.directory / "lib"; fs::is_directory(libraries)) {
    const char* const inherited = std::getenv("LD_LIBRARY_PATH");
    environment.push_back("LD_LIBRARY_PATH=" + libraries.string());
    if (inherited != nullptr && *inherited != 0) environment.back().append(":").append(inherited);
  }
  const detail::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const detail::Descriptor log(
      open(program.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  return detail::ChildProcess({.command = program.command,
                               .directory = program.directory,
                               .environment = std::move(environment),
                               .standard = {nothing.number(), log.number(), log.number()},
                               .is_detached = true});
}

}  // namespace

Child::Child(const Program& program) : ChildProcess(start_detached(program)) {}

void Child::enforce(std::uint64_t limit) {
  const std::uint64_t resident = resident_bytes();
  if (resident <= limit || !running()) return;
  excess_ = fmt::format(
      "was killed, since its resident memory of {}M passed its limit of {}M (--memory-limit)",
      resident >> 20, limit >> 20);
  kill();
}

}  // namespace tine::node
