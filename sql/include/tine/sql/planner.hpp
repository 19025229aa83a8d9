#pragma once

#include "tine/sql/declarations.hpp"
#include "tine/sql/input.hpp"

namespace tine::sql {

struct Accumulation;

inline constexpr std::int64_t kMaxRank = 10'000;

/// Adds one statement's query to a plan. Its states are parts of the one that is called `owner`, so
/// an upgrade keeps or drops them together. Every function throws Mistake.
class Planner {
 public:
  Planner(Plan& plan, Declarations& declared, std::string owner);

  /// A settled flow with the result's columns.
  Flow stream(const Result& result);

  struct Stored {
    StoredTable table;
    /// The rows, as other queries read them.
    Flow rows;
  };
  /// Keeps the result in the table `owner`. It goes by a key that the rows are known
  /// to have, or else by all columns.
  Stored store(const Result& result, std::optional<Duration> ttl, const Place& place);

  /// The rows for a sink. If they are updated they need a `key`, and pass through the table
  /// `owner`, so that each is either a key's new row or, if it goes, its delete.
  Flow output(const Result& result, const std::optional<ColumnSet>& key, const Place& place);

  /// Call it last.
  void finish();

 private:
  /// The columns that are wanted of a relation, and the conditions that its rows must meet.
  struct Demand {
    /// With the columns of those too.
    Demand& needing(const std::vector<Expr>& conditions);

    ColumnSet columns;
    std::vector<Expr> filters;
  };
  /// For a GROUP BY whose own table can be the stored one.
  struct Naming {
    const Result& result;
    std::optional<ColumnSet> key;
    std::optional<Duration> ttl;
  };
  struct JoinParts;

  // planner.cpp
  Flow lower(const Relation& relation, Demand demand);
  Flow lower(const Scan& scan, const Relation& at, Demand demand);
  Flow lower(const Constants& constants, const Relation& at, Demand demand);
  Flow lower(const Filter& filter, const Relation& at, Demand demand);
  Flow lower(const Compute& compute, const Relation& at, Demand demand);
  Flow lower(const Expand& expand, const Relation& at, Demand demand);
  Flow lower(const UnionAll& all, const Relation& at, Demand demand);
  /// Lowers the one input of `at`, and gives it the filters that use only `passing` columns. The
  /// others stay in `demand`, which then also needs their columns.
  Flow lower_input(const Relation& at, Demand& demand, const ColumnSet& passing,
                   const ColumnSet& also_needed);
  Flow constant_rows(const ColumnList& layout, const std::vector<std::vector<Expr>>& rows,
                     std::int64_t weight);
  /// Each is settled to the same types, in the same order.
  Flow merged(const std::vector<Flow>& flows, const ColumnList& layout);
  ColumnId column_for(Flow& flow, const Expr& value, const Place& place);
  /// Names a state, and notes what gives its rows their meaning.
  std::string new_part(std::string_view kind, const std::string& meaning,
                       std::initializer_list<const Flow*> inputs);
  std::string lineages(const ColumnList& ids) const;
  std::string lineages(const std::vector<NamedColumn>& named) const;
  /// Says of the state of that name why it has no bound.
  void note_growth(const std::string& state, std::string_view keeps, bool of_updates);

  // plan_aggregates.cpp
  Flow lower(const Aggregate& aggregate, const Relation& at, Demand demand);
  Flow grouped(Flow input, const ColumnList& keys, std::vector<AggregateCall> calls,
               const Place& place, const Naming* naming);
  StoredTable aggregate_table(Flow& input, const Selection& key, const Accumulation& what,
                              const std::string& name, std::optional<Duration> ttl,
                              const Place& place);
  /// Both halves of `store`.
  Flow lower_named(const Naming& naming);
  Stored keep(Flow flow, const Naming& naming, const Place& place);
  Flow with_helpers(Flow input, const ColumnList& keys, std::vector<AggregateCall>& calls,
                    const Place& place);

  // plan_windows.cpp
  Flow lower(const Windows& windows, const Relation& at, Demand demand);
  /// The windows that a GROUP BY can leave to their kernel, if any.
  const Relation* windows_under(const Aggregate& aggregate, const Relation& at) const;
  void require_time(const Flow& flow, std::optional<ColumnId> time, const Place& place) const;
  /// Without `windows`, one of the keys names a window that the rows are of already.
  Flow windowed(Flow input, const Windows* windows, ColumnList keys,
                const std::vector<AggregateCall>& calls, const Place& place);

  // plan_ranks.cpp
  Flow lower(const Rank& rank, const Relation& at, Demand demand);
  Flow top_rows(Flow input, const Rank& rank, std::int64_t limit, const ColumnList& kept,
                bool is_numbered, const Place& place);
  Flow top_of_window(Flow input, const Rank& rank, std::int64_t limit, const ColumnList& kept,
                     const Place& place);
  Flow first_rows(Flow input, const Rank& rank, const ColumnList& kept, const Place& place);

  // plan_joins.cpp
  Flow lower(const JoinOn& join, const Relation& at, Demand demand);
  Flow change_join(const JoinOn& join, JoinParts& parts, const Place& place);
  std::optional<Flow> interval_join(const JoinOn& join, JoinParts& parts, const Place& place);
  /// Settles both sides, with the keys that they match by.
  std::array<KeyedInput, 2> keyed_sides(const JoinOn& join, JoinParts& parts, Framing framing,
                                        const Place& place);

  // plan_temporal_joins.cpp
  Flow temporal_join(const JoinOn& join, const Relation& at, Demand demand);

  Plan& plan_;
  Declarations& declared_;
  Columns& columns_;
  std::string owner_;
  const Naming* naming_ = nullptr;
  /// Those that are left to a kernel, and add no columns of their own.
  std::set<const Relation*> bypassed_;
  std::vector<std::string> meanings_;
  std::map<std::string, int, std::less<>> parts_;
  /// The tables whose every change its states must have seen.
  std::set<std::string> origins_;
};

}  // namespace tine::sql
