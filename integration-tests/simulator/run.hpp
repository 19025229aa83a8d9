#pragma once

#include "seen.hpp"

namespace tine::simulator {

/// One run: a storm of faults, and then a calm in which the job must finish its input. It adds what
/// it saw to `tally`, and throws if a promise is broken.
void run(std::uint64_t seed, Tally& tally, bool trace);

}  // namespace tine::simulator
