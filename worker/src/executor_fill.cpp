// What an executor does otherwise while new states are filled.
#include <algorithm>

#include "executor.hpp"

namespace tine::detail {
namespace {

constexpr Duration kReplayTime{200};

}  // namespace

std::optional<std::int64_t> Executor::fill_end(std::uint32_t partition) const {
  const std::optional<Fill>& fill = batch_.cut.from.fill;
  return fill ? std::optional(fill->ends.at(partition).position.offset) : std::nullopt;
}

bool Executor::has_filled(const Reader& reader) {
  const std::optional<std::int64_t> end = fill_end(reader.partition);
  return end && reader.records->position().offset >= *end;
}

bool Executor::replay(std::size_t node, const VisitRow& visit) {
  if (!fill_ || !fill_->tables().contains(node)) return false;
  const std::string& name = plan_.states[fill_->tables().at(node)].spec.name;
  const Fill::Cursors& cursors = batch_.cut.from.fill.value().tables.at(name);
  const auto deadline =
      std::chrono::steady_clock::now() + std::min(kReplayTime, job_.options.batch_timeout / 8);
  // A row is in a shuffle, a cache and a delta at once.
  const std::size_t most_bytes = job_.budget.batch / job_.options.threads / 3;
  std::size_t rows = 0;
  std::size_t bytes = 0;
  for (std::uint32_t number = 0; number < shards; ++number) {
    const auto shard = static_cast<Shard>(number);
    const auto known = cursors.find(shard);
    if (owner_of(shard, shards, threads) != thread || (known != cursors.end() && !known->second))
      continue;
    const auto cursor = batch_.view->scan(job_.catalog.state(name), shard,
                                          known != cursors.end() ? *known->second : "", {});
    for (; const StoredRow* const row = cursor->next(); ++rows) {
      result_.full |= rows >= batch_.cut.max_records;
      if (rows >= batch_.cut.max_records || bytes >= most_bytes ||
          (rows > 0 && std::chrono::steady_clock::now() >= deadline)) {
        if (rows > 0) result_.replayed[name][shard] = row->key;
        result_.more = result_.has_rows_left = true;
        return true;
      }
      bytes += row->key.size() + row->value.size() + sizeof(Row);
      visit(row->key, row->value);
    }
    result_.replayed[name][shard] = std::nullopt;
  }
  return true;
}

}  // namespace tine::detail
