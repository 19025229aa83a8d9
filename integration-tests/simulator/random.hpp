#pragma once

#include <cstdint>
#include <random>

namespace tine::simulator {

/// The standard distributions differ between libraries, and a seed must mean one run everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(engine_() % bound); }
  /// Both ends included.
  std::uint32_t between(std::uint64_t low, std::uint64_t high) {
    return static_cast<std::uint32_t>(low + below(high - low + 1));
  }
  bool percent(std::uint32_t chance) { return chance > 0 && below(100) < chance; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tine::simulator
