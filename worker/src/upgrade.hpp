#pragma once

#include "shared_batch.hpp"
#include "tine/detail/migration_rules.hpp"
#include "tine/detail/operator.hpp"
#include "tine/detail/whole_rows.hpp"

namespace tine::detail {

struct ExecutorResult;

/// Whether the batch moves rows for a migration, in place of reading input and running operators.
bool is_migration(const Catalog& catalog, const Cut& cut);

/// Adds to a batch's report how far it brings an upgrade. `migrated` says that it ended a
/// migration.
void report_upgrade(const Catalog& catalog, const Cut& cut, bool migrated, BatchReport& report);

/// Appends to a delta's changes that the rows of retired states can go, once nothing can need them.
void free_retired(const Catalog& catalog, const Cut& cut, const View& view, std::string& changes);

/// One thread's share of a migration. Its batches first clear what an earlier attempt left in the
/// new states, then send each stored row, converted, to the thread that owns its new key. The old
/// rows never change. A new epoch starts over, so nothing but the rows needs to be stored.
class Migrator {
 public:
  /// For the thread's shards, [first, end).
  Migrator(const BoundJob& job, const SharedBatch& batch, Context& context, std::uint32_t first,
           std::uint32_t end);

  void end_stage(std::size_t stage, ExecutorResult& result);

 private:
  /// A state, or a part of one.
  struct Move {
    StateId from;
    StateId to;
    /// The plan's index of `to`.
    std::size_t state;
    std::unique_ptr<RowMigration> rows;
    /// This thread's copy.
    decltype(PlanState::links) links;
  };

  /// Goes on through the thread's rows for as long as one batch may. Returns whether any are left.
  bool advance(ExecutorResult& result);
  /// Each returns the bytes that the row adds to the batch.
  std::size_t clear(const Move& move, const StoredRow& row);
  std::size_t send(const Move& move, const StoredRow& row, std::string_view value);
  void store(ByteReader& in);
  /// Adds the hash of each link that a migrated row needs, and takes away that of each link.
  void weigh_links(const Move& move, const MigratedRow& row);
  [[noreturn]] void refuse_changed_links() const;
  /// Throws the exception being handled, with the row that caused it.
  [[noreturn]] void blame(StateId state, std::string_view key) const;

  const BoundJob& job_;
  const SharedBatch& batch_;
  Context& context_;
  const std::uint32_t first_shard_;
  const std::uint32_t end_shard_;
  /// No operator runs meanwhile, so rows travel in the buffers of this node's shuffle.
  std::size_t node_ = 0;
  std::vector<Move> moves_;

  /// The indexes of the join_ons whose left tables are migrated.
  std::set<std::string> links_;
  /// Over all threads it comes to 0, unless a foreign key has changed.
  std::uint64_t link_balance_ = 0;

  bool clearing_ = true;
  // The next row to visit.
  std::size_t move_ = 0;
  std::uint32_t shard_;
  std::string key_;
};

}  // namespace tine::detail
