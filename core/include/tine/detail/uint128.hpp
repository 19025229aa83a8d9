#pragma once

namespace tine::detail {

__extension__ using Uint128 = unsigned __int128;

}  // namespace tine::detail
