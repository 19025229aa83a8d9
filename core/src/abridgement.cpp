#include "tine/detail/abridgement.hpp"

#include "tine/detail/bytes.hpp"

namespace tine::detail {
namespace {

template <class T>
ListPlaces abridge_list(SharedList<T>& list, const SharedList<T>& base) {
  ListPlaces places{static_cast<std::uint32_t>(list.size()), list.changed_since(base)};
  SharedList<T> changed;
  for (const std::uint32_t index : places.indexes) changed.push_back(list[index]);
  list = std::move(changed);
  return places;
}

template <class T>
void complete_list(SharedList<T>& list, const ListPlaces& places, SharedList<T> whole) {
  const auto require = [](bool fits) {
    if (!fits) throw_damaged("a ledger entry does not follow from the one before");
  };
  require(places.indexes.size() == list.size());
  whole.truncate(places.size);
  for (std::size_t at = 0; at < list.size(); ++at) {
    const std::size_t index = places.indexes[at];
    require(index <= whole.size());
    index < whole.size() ? whole.set(index, list[at]) : whole.push_back(list[at]);
  }
  require(whole.size() == places.size);
  list = std::move(whole);
}

}  // namespace

std::optional<Abridgement> abridge(Progress& progress, const Progress& base) {
  if (base.partitions.empty() && base.interventions.empty()) return std::nullopt;
  return Abridgement{abridge_list(progress.partitions, base.partitions),
                     abridge_list(progress.interventions, base.interventions)};
}

void complete(Progress& progress, const std::optional<Abridgement>& abridgement,
              const Progress& base) {
  if (!abridgement) return;
  complete_list(progress.partitions, abridgement->partitions, base.partitions);
  complete_list(progress.interventions, abridgement->interventions, base.interventions);
}

}  // namespace tine::detail
