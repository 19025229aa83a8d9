// The parts of the operator templates that need no types.
#include <fmt/core.h>

#include "tine/detail/batch_operators.hpp"
#include "tine/detail/built_in_aggregators.hpp"
#include "tine/detail/entries.hpp"
#include "tine/detail/interval_join.hpp"
#include "tine/detail/local_operators.hpp"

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

void throw_overflow() { throw Error("a sum or count overflows 64 bits"); }

void throw_bad_event_time(Time time, Time now, Duration max_ahead) {
  const std::int64_t given = time.time_since_epoch().count();
  if (time < now)
    throw Error(fmt::format("its event time, {} ms from the epoch, is too far back", given));
  throw Error(fmt::format(
      "its event time, {} ms from the epoch, is more than max_ahead ({} ms) past the clock's {}",
      given, max_ahead.count(), now.time_since_epoch().count()));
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
