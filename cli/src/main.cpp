#include <sys/prctl.h>

#include <cstdio>
#include <exception>

#include "command.hpp"
#include "job_files.hpp"
#include "tine/detail/installation.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/detail/run_file.hpp"

int main(int argc, char** argv) {
  constexpr int kFailed = 1;
  constexpr int kMisused = 2;
  tine::detail::watch_allocations();
  // Otherwise top and pgrep would know the process by its loader's name.
  if (tine::detail::is_self_contained()) prctl(PR_SET_NAME, "tine");
  std::optional<tine::cli::Command> command;
  try {
    const std::string_view verb = argc > 1 ? argv[1] : "";
    if (verb == "run" || verb == "check" || verb == "plan") {
      return tine::detail::run_job_file({argv, argv + argc}, tine::cli::read_job_file);
    }
    command = tine::cli::parse_command({argv + 1, argv + argc});
    if (command) tine::cli::perform(*command);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tine: %s\n", error.what());
    return command ? kFailed : kMisused;
  }
}
