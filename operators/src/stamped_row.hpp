#pragma once

#include "tine/detail/shuffle.hpp"

namespace tine::detail {

/// What a stamp and its number add to a key.
inline constexpr std::size_t kStampedBytes = 4 * sizeof(std::uint64_t);

/// The row of `prefix`, `stamp` and the first number that is not taken. Values that one record gave
/// share a stamp. If `is_new`, no earlier batch can have used it, which spares a read.
Row& new_stamped_row(RowCache& rows, std::string prefix, const Stamp& stamp, Shard shard,
                     bool is_new);

/// For a cache whose rows' owners are the keys of such messages.
void prefetch_owners(RowCache& rows, const Schema& key, std::span<const Message> messages);

}  // namespace tine::detail
