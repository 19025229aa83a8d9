#include "tine/detail/built_in_aggregators.hpp"

namespace tine::detail {
namespace {

const std::string kAbsent(1, '\0');

}  // namespace

void add_to_tally(Tally& tally, std::string value, std::int64_t times) {
  const auto entry = tally.try_emplace(std::move(value)).first;
  if ((entry->second += times) == 0) tally.erase(entry);
}

void merge_tallies(Tally& tally, const Tally& other) {
  for (const auto& [value, times] : other) add_to_tally(tally, value, times);
}

std::int64_t distinct_in(const Tally& tally, bool may_lack) {
  if (tally.size() == 1 && tally.begin()->second < 0) return -tally.begin()->second;
  return std::ssize(tally) - (may_lack && tally.contains(kAbsent) ? 1 : 0);
}

void drop_absent(Tally& tally) { tally.erase(kAbsent); }

}  // namespace tine::detail
