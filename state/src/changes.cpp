#include "tine/detail/changes.hpp"

namespace tine::detail {

void put_section(std::string& changes, StateId state, Shard shard, std::string_view rows) {
  put_varint(changes, state);
  put_varint(changes, shard);
  put_sized(changes, rows);
}

void for_each_section(std::string_view changes,
                      const std::function<void(StateId, Shard, std::string_view)>& visit) {
  for (ByteReader in(changes); !in.done();) {
    const auto state = read_value<StateId>(in);
    const auto shard = read_value<Shard>(in);
    visit(state, shard, in.sized());
  }
}

void select_changes(std::string_view changes, const std::function<bool(Shard)>& keeps,
                    std::string& out) {
  for_each_section(changes, [&](StateId state, Shard shard, std::string_view rows) {
    if (rows.empty() || keeps(shard)) put_section(out, state, shard, rows);
  });
}

}  // namespace tine::detail
