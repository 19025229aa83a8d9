#include "tine/detail/installation.hpp"

#include <sys/auxv.h>

namespace tine::detail {
namespace {

constexpr char kStartedFile[] = "/proc/self/exe";

/// The kernel reports no loader when the loader is the program that it was asked to run.
bool was_started_by_loader() { return getauxval(AT_BASE) == 0; }

}  // namespace

std::filesystem::path own_executable() {
  if (!was_started_by_loader()) return kStartedFile;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader puts the program's path here.
  return reinterpret_cast<const char*>(getauxval(AT_EXECFN));
}

bool is_self_contained() {
  return was_started_by_loader() &&
         own_executable().parent_path().native().ends_with(kPrivateFolder);
}

std::filesystem::path own_prefix() {
  const std::filesystem::path program = was_started_by_loader()
                                            ? std::filesystem::absolute(own_executable())
                                            : std::filesystem::read_symlink(kStartedFile);
  const std::filesystem::path above = program.parent_path().parent_path();
  return is_self_contained() ? above.parent_path() : above;
}

}  // namespace tine::detail
