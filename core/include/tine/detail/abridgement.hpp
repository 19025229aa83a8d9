#pragma once

#include "tine/detail/progress.hpp"

// A Progress is stored and sent without what an earlier one, its base, already says. So a batch
// costs as much as the partitions that moved.
namespace tine::detail {

/// Where the elements of an abridged list belong in the whole one. The others are the base's.
struct ListPlaces {
  std::uint32_t size = 0;
  std::vector<std::uint32_t> indexes;

  BOOST_DESCRIBE_CLASS(ListPlaces, (), (size, indexes), (), ())
};

struct Abridgement {
  ListPlaces partitions;
  ListPlaces interventions;

  BOOST_DESCRIBE_CLASS(Abridgement, (), (partitions, interventions), (), ())
};

/// Takes out the partitions and interventions that are as in `base`. If that has none, `progress`
/// stays whole, and nothing is returned.
std::optional<Abridgement> abridge(Progress& progress, const Progress& base);

/// Undoes `abridge`. Throws Error if the three do not fit together.
void complete(Progress& progress, const std::optional<Abridgement>& abridgement,
              const Progress& base);

}  // namespace tine::detail
