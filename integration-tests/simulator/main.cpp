#include <fmt/core.h>

#include <boost/describe/enum_to_string.hpp>
#include <charconv>
#include <optional>

#include "run.hpp"

namespace {

using namespace tine::simulator;

/// This many seeds must reach every fault and recovery.
constexpr std::uint64_t kThorough = 2000;

constexpr const char* kUsage = R"(usage: simulator FIRST LAST   runs these seeds, until one fails
       simulator SEED         runs one seed, with a trace
)";

std::optional<std::uint64_t> parse_seed(std::string_view text) {
  std::uint32_t seed = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return seed;
}

}  // namespace

int main(int argc, char** argv) {
  const auto first = argc == 2 || argc == 3 ? parse_seed(argv[1]) : std::nullopt;
  const auto last = argc == 3 ? parse_seed(argv[2]) : first;
  if (!first || last < first) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }

  Tally tally{};
  for (std::uint64_t seed = *first; seed <= *last; ++seed) {
    try {
      run(seed, tally, argc == 2);
    } catch (const std::exception& error) {
      fmt::print("seed {} failed: {}\nFor its trace, run: {} {}\n", seed, error.what(), argv[0],
                 seed);
      return 1;
    }
  }

  const std::uint64_t seeds = *last - *first + 1;
  if (seeds >= kThorough) {
    bool thorough = true;
    for (std::size_t kind = 0; kind < tally.size(); ++kind) {
      fmt::print("{:10} {}\n", tally[kind],
                 boost::describe::enum_to_string(static_cast<Seen>(kind), ""));
      thorough &= tally[kind] > 0;
    }
    if (!thorough) {
      fmt::print("The runs never reached what is counted 0 above.\n");
      return 1;
    }
  }
  fmt::print("seeds {} to {} passed\n", *first, *last);
}
