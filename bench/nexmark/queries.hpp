#pragma once

#include <array>

namespace tine {
class Topology;
}

namespace nexmark {

inline constexpr std::array kQueries{1, 3, 5, 7, 8, 11};

/// The query that the parameter `query` names, from the source `events` to the sink `results`.
/// Each result is a JSON array.
void build(tine::Topology& topology);

}  // namespace nexmark
