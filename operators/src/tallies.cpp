#include "tallies.hpp"

#include "tine/detail/due_rows.hpp"
#include "tine/detail/key_codec.hpp"

namespace tine::detail {
namespace {

/// What an entry is taken to cost in a row, since it is decoded with each change.
constexpr std::size_t kEntryBytes = 64;

struct FoundTallies final : TallyFinder {
  void found(Tally& tally) override { all.emplace_back(path, &tally); }
  std::vector<std::pair<std::string, Tally*>> all;
};

}  // namespace

std::string tally_entries_prefix(std::string key_prefix, std::uint64_t generation) {
  return std::move(key_prefix) + kTallyEntryTag + encoded_key(generation);
}

std::vector<Schema> Tallies::schemas() {
  std::vector<Schema> by_tag{schema_of<TallyMark>(), schema_of<std::int64_t>(), {}};
  by_tag[kMarkTag].field = "mark";
  by_tag[kTallyEntryTag].field = "count";
  by_tag[kTallyGarbageTag].field = "garbage";
  return by_tag;
}

void Tallies::spill(const Row& row, Accumulators& states, std::uint32_t slot) {
  const Row* const stored = spilled_.mark_of(row);
  TallyMark mark =
      stored != nullptr ? decoded<TallyMark>(stored->value()) : TallyMark{owner_.context().txid};
  FoundTallies tallies;
  states.find_tallies(slot, tallies);
  for (const auto& [path, tally] : tallies.all) {
    if (!mark.sizes.contains(path) && tally->size() * kEntryBytes <= owner_.context().row_bytes)
      continue;
    std::int64_t& size = mark.sizes[path];
    // The stub was loaded with the state, and the changes were added on top of it.
    (*tally)[""] += size;
    const std::string entries = tally_entries_prefix(spilled_.prefix_of(row), mark.generation);
    size += add_to_rows(*tally, entries + encoded_key(path, false), row.shard());
    tally->clear();
    if (size > 0) tally->emplace("", -size);
  }
  if (!mark.sizes.empty()) spilled_.put_mark(row, encoded(mark));
}

std::int64_t Tallies::add_to_rows(const Tally& changes, const std::string& prefix, Shard shard) {
  std::int64_t grown = 0;
  std::vector<std::string> keys;
  std::vector<Row*> rows;
  for (auto next = changes.begin(); next != changes.end();) {
    owner_.check_wanted();
    auto change = next;
    for (keys.clear(); next != changes.end() && keys.size() < kChunkItems; ++next) {
      keys.push_back(prefix + next->first);
    }
    spilled_.rows.load(keys, shard, rows);
    for (Row* const row : rows) {
      const std::int64_t before = row->exists() ? decoded<std::int64_t>(row->value()) : 0;
      const std::int64_t after = before + change++->second;
      if (after <= 0) {
        spilled_.rows.erase(*row);
      } else if (after != before) {
        spilled_.rows.put(*row, encoded(after));
      }
      grown += (after > 0 ? 1 : 0) - (before > 0 ? 1 : 0);
    }
  }
  return grown;
}

void Tallies::drop(const Row& row) {
  Row* const mark = spilled_.mark_of(row);
  if (mark == nullptr) return;
  const std::string garbage = spilled_.prefix_of(row) + kTallyGarbageTag +
                              encoded_key(decoded<TallyMark>(mark->value()).generation);
  spilled_.rows.put(spilled_.rows.load(garbage, row.shard()), {}, Time());
  spilled_.rows.erase(*mark);
}

void Tallies::sweep() {
  RowCache& rows = spilled_.rows;
  Budget budget(owner_.context());
  while (Row* const garbage = budget.is_spent() ? nullptr : rows.next_due(Time())) {
    std::string entries(garbage->key());
    entries[entries.size() - sizeof(std::uint64_t) - 1] = kTallyEntryTag;
    const bool is_swept =
        rows.scan({garbage->shard(), entries, prefix_end(entries)}, [&](Row& entry) {
          if (budget.is_spent()) return false;
          budget.spend(entry.key().size());
          rows.erase(entry);
          return true;
        });
    if (!is_swept) return;
    budget.spend(entries.size());
    rows.erase(*garbage);
  }
}

}  // namespace tine::detail
