#pragma once

#include <cstdint>

namespace tine {

/// A batch's number. Txids count up from 1 with no gaps; 0 stands for "nothing yet".
using TxId = std::uint64_t;

}  // namespace tine
