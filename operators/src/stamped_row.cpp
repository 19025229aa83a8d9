#include "stamped_row.hpp"

#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {

Row& new_stamped_row(RowCache& rows, std::string prefix, const Stamp& stamp, Shard shard,
                     bool is_new) {
  encode_key(stamp, prefix);
  const std::size_t stamped = prefix.size();
  const auto numbered = [&](std::uint64_t number) -> Row& {
    prefix.resize(stamped);
    put_ordered(prefix, number);
    return is_new ? rows.load_absent(prefix, shard) : rows.load(prefix, shard);
  };
  if (Row& first = numbered(0); !first.exists()) return first;
  // The numbers in use have no gaps, so a record that gives many values is not quadratic.
  std::uint64_t free = 1;
  std::uint64_t first_unknown = 1;
  for (; numbered(free).exists(); free = 2 * free + 1) first_unknown = free + 1;
  while (first_unknown < free) {
    const std::uint64_t middle = first_unknown + (free - first_unknown) / 2;
    if (numbered(middle).exists()) {
      first_unknown = middle + 1;
    } else {
      free = middle;
    }
  }
  return numbered(free);
}

void prefetch_owners(RowCache& rows, const Schema& key, std::span<const Message> messages) {
  std::vector<std::string> owners;
  owners.reserve(messages.size());
  for (const Message& message : messages) owners.push_back(key_as_prefix(key, message.key.key));
  rows.prefetch_owners(owners);
}

}  // namespace tine::detail
