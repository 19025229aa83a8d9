#pragma once

#include "tine/detail/context.hpp"

namespace tine::detail {

/// The row of `prefix`, `stamp` and the first number that is not taken. Values that one record gave
/// share a stamp.
Row& new_stamped_row(RowCache& rows, std::string prefix, const Stamp& stamp, Shard shard);

}  // namespace tine::detail
