#pragma once

#include "tine/detail/plan.hpp"

// What the engine asks of a job's migration. Each call throws tine::Error, saying what is wrong.
namespace tine::detail {

struct MigratedRow {
  std::string key;
  /// What chooses its shard: its key, or for a part of a state the key that it belongs to. Empty
  /// if that has not changed.
  std::optional<std::string> placed_by;
  std::string value;
  /// Time::max() for never.
  Time due;
};

/// One thread's way from the rows of a stored state, or of one of its parts, to the job's.
class RowMigration {
 public:
  virtual ~RowMigration() = default;

  /// False drops the row.
  virtual bool convert(MigratedRow& row, Time now) = 0;
  /// Adds a row of the same new key. False drops both.
  virtual bool merge(MigratedRow& row, std::string_view value, Time due) = 0;
};

class MigrationRules {
 public:
  virtual ~MigrationRules() = default;

  /// For a stored state and its parts: the migration of each, or null if the plan lacks that part.
  virtual std::vector<std::unique_ptr<RowMigration>> prepare(const std::vector<StateSpec>& stored,
                                                             const Plan& plan) const = 0;
};

}  // namespace tine::detail
