// The parts of the operator templates that need no types.
#include <fmt/core.h>

#include "tine/detail/batch_operators.hpp"
#include "tine/detail/built_in_aggregators.hpp"
#include "tine/detail/entries.hpp"
#include "tine/detail/interval_join.hpp"
#include "tine/detail/schema_json.hpp"

namespace tine::detail {
namespace {

bool has_share(const Plan& plan, std::size_t id, const Context& context) {
  const PlanNode& node = plan.nodes[id];
  if (node.shuffles || node.inputs.empty())
    return context.thread < node.threads_of(context.threads);
  return std::ranges::any_of(node.inputs,
                             [&](Outlet input) { return has_share(plan, input.node, context); });
}

}  // namespace

void throw_overflow() { throw Overflow("a sum or count overflows 64 bits"); }

void throw_overflow(const Schema& schema, std::string_view key) {
  if (schema.kind == Schema::Kind::nothing) throw_overflow();
  std::string shown;
  key_to_json(schema, key, shown);
  throw Overflow(fmt::format(
      "the sum for the key {:.200} overflows 64 bits; to go beyond that, sum the values as doubles",
      shown));
}

bool owes_empty_result(const Plan& plan, std::size_t node, const Context& context) {
  if (!context.has_input) return false;
  if (!plan.nodes[node].shuffles) return has_share(plan, node, context);
  const Shard shard = shard_of_hash(stable_hash({}), context.shards);
  return context.thread == owner_of(shard, context.shards, context.threads);
}

Row& new_stamped_row(RowCache& rows, std::string prefix, const Stamp& stamp, Shard shard) {
  encode_key(stamp, prefix);
  const std::size_t stamped = prefix.size();
  const auto numbered = [&](std::uint64_t number) -> Row& {
    prefix.resize(stamped);
    put_ordered(prefix, number);
    return rows.load(prefix, shard);
  };
  // The numbers in use have no gaps, so a record that gives many values is not quadratic.
  std::uint64_t free = 0;
  std::uint64_t first_unknown = 0;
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

Row& Entries::row(std::string_view suffix) const {
  if (rows == nullptr) throw Error("a List or Map can be used only in on_record and on_timer");
  return rows->load(prefix + std::string(suffix), shard);
}

std::vector<Row*> Entries::range(std::string_view from, std::string_view to) const {
  if (size == 0) return {};
  return rows->range(shard, prefix + std::string(from),
                     to.empty() ? prefix_end(prefix) : prefix + std::string(to));
}

Row& Entries::nth(std::int64_t index) const {
  if (index < 0 || index >= size)
    throw Error(fmt::format("a list of {} has no entry {}", size, index));
  return row(encoded_key(first + index));
}

}  // namespace tine::detail
