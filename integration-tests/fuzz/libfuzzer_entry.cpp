// What libFuzzer calls. It leaves flags that start with two dashes to us:
//   tine-fuzz --list
//   tine-fuzz --target=NAME [--seed-into=DIR] [LIBFUZZER_ARGUMENT...]
#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "targets/target.hpp"

namespace {

tine::fuzz::Target chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) try {
  const std::span arguments(*words, static_cast<std::size_t>(*count));
  const auto value_of = [&](std::string_view flag) {
    for (const std::string_view word : arguments) {
      if (word.starts_with(flag)) return word.substr(flag.size());
    }
    return std::string_view();
  };
  if (arguments.size() == 2 && arguments[1] == std::string_view("--list")) {
    for (const auto& target : tine::fuzz::all_targets()) fmt::print("{}\n", target.name);
    std::exit(0);
  }
  chosen = tine::fuzz::target_named(value_of("--target="));
  if (const std::filesystem::path corpus = value_of("--seed-into="); !corpus.empty()) {
    int number = 0;
    for (const std::string& seed : chosen.seeds()) {
      std::ofstream(corpus / fmt::format("seed-{}", ++number), std::ios::binary) << seed;
    }
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "tine-fuzz: {}\n", error.what());
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  tine::fuzz::accepts([&] { chosen.read({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
