#pragma once

#include "world.hpp"

namespace tine::simulator {

/// Asks the machine's process for every key. An answer goes to the model, and then to `answered`.
/// There is none if the process dies or the deadline passes.
void ask(World& world, Machine& machine, const Offsets& written,
         std::function<void()> answered = {});

}  // namespace tine::simulator
