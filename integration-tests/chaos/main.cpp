// Runs a cluster under random faults. scripts/chaos builds and starts it.
#include <fmt/core.h>

#include "faults.hpp"

namespace tine::chaos {
namespace {

void run(std::chrono::duration<double> length, std::uint64_t seed, int servers,
         const std::filesystem::path& home) {
  Site site(home, servers);
  Faults faults(site, seed);
  site.await_commits();
  for (const auto end = Clock::now() + length;
       Clock::now() < end || !faults.has_done_every_kind();) {
    faults.strike();
  }
  site.finish();
  faults.print_counts();
}

}  // namespace
}  // namespace tine::chaos

int main(int argc, char** argv) {
  if (argc != 5) {
    fmt::print(stderr, "usage: tine-chaos MINUTES SEED SERVERS DIR; see scripts/chaos --help\n");
    return 2;
  }
  const std::filesystem::path home = std::filesystem::absolute(argv[4]) / "chaos-job";
  try {
    std::filesystem::remove_all(home);
    fmt::print("Seed {}\n", argv[2]);
    tine::chaos::run(std::stod(argv[1]) * std::chrono::minutes(1), std::stoull(argv[2]),
                     std::stoi(argv[3]), home);
    std::filesystem::remove_all(home);
  } catch (const std::exception& error) {
    fmt::print(stderr, "FAILED with seed {}: {}\nThe job's logs and disks are in {}\n", argv[2],
               error.what(), home.string());
    return 1;
  }
}
