#pragma once

#include "tine/detail/migration_rules.hpp"
#include "tine/migration.hpp"

// How the values of each kind of state are migrated. Keys are left alone. Each maker throws
// tine::Error if the stored rows cannot become the job's.
namespace tine::detail {

struct StateChange {
  const StateSpec& stored;
  const PlanState& wanted;
  ConversionRules rules;
};

std::unique_ptr<RowMigration> table_migration(const StateChange& change);
std::unique_ptr<RowMigration> window_migration(const StateChange& change);

[[noreturn]] void refuse_to_merge(std::string_view why);

}  // namespace tine::detail
