#include "tine/detail/changes.hpp"

namespace tine::detail {
namespace {

constexpr unsigned kErased = 1;
constexpr unsigned kExisted = 2;
constexpr unsigned kDue = 4;
constexpr unsigned kWasDue = 8;

}  // namespace

void put_change(std::string& rows, const Change& change) {
  const unsigned flags = (change.erased ? kErased : 0) | (change.existed ? kExisted : 0) |
                         (change.row.due != kNotDue ? kDue : 0) |
                         (change.was_due != kNotDue ? kWasDue : 0);
  put_sized(rows, change.row.key);
  rows.push_back(static_cast<char>(flags));
  if ((flags & kDue) != 0) encode_value(change.row.due, rows);
  if ((flags & kWasDue) != 0) encode_value(change.was_due, rows);
  if (!change.erased) put_sized(rows, change.row.value);
}

Change read_change(ByteReader& rows) {
  Change change;
  change.row.key = rows.sized();
  const unsigned flags = rows.byte();
  change.erased = (flags & kErased) != 0;
  change.existed = (flags & kExisted) != 0;
  if ((flags & kDue) != 0) decode_value(rows, change.row.due);
  if ((flags & kWasDue) != 0) decode_value(rows, change.was_due);
  if (!change.erased) change.row.value = rows.sized();
  return change;
}

void put_section(std::string& changes, StateId state, Shard shard, std::string_view rows) {
  put_varint(changes, state);
  put_varint(changes, shard);
  put_varint(changes, kSchemaVersion);
  put_sized(changes, rows);
}

void for_each_section(std::string_view changes,
                      const std::function<void(StateId, Shard, std::string_view)>& visit) {
  for (ByteReader in(changes); !in.done();) {
    const auto state = read_value<StateId>(in);
    const auto shard = read_value<Shard>(in);
    if (in.varint() != kSchemaVersion) throw_damaged("a delta has an unknown schema version");
    visit(state, shard, in.sized());
  }
}

}  // namespace tine::detail
