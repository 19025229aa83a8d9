#include "upgrade.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "executor.hpp"
#include "tine/detail/changes.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/schema_json.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kBatchTime{200};
/// What a row costs in a cache, besides its bytes.
constexpr std::size_t kRowOverhead = 64;

void append(Buffer& buffer, std::string_view bytes) {
  buffer.end_at(write_bytes(buffer.room(bytes.size()), bytes));
}

}  // namespace

bool is_migration(const Catalog& catalog, const Cut& cut) {
  return !cut.from.catalog.migrated && is_migrating(catalog, cut.from);
}

void report_upgrade(const Catalog& catalog, const Cut& cut, bool migrated, BatchReport& report) {
  if (cut.from.catalog.version >= catalog.version) return;
  if (is_migration(catalog, cut)) {
    report.caught_up = false;
    report.wrote |= migrated;
    report.catalog = CatalogMark{cut.from.catalog.version, migrated};
  } else {
    // An empty batch shows that the job works only if there is nothing more to show it on.
    report.wrote |= report.caught_up;
    report.catalog = CatalogMark{catalog.version};
  }
}

void free_retired(const Catalog& catalog, const Cut& cut, const View& view, std::string& changes) {
  if (changes.empty() || cut.from.catalog.version < catalog.version) return;
  for (std::size_t id = 0; id < catalog.states.size(); ++id) {
    const auto state = static_cast<StateId>(id);
    if (catalog.states[id].retired && !view.is_empty(state)) put_section(changes, state, 0, {});
  }
}

Migrator::Migrator(const BoundJob& job, const SharedBatch& batch, Context& context,
                   std::uint32_t first, std::uint32_t end)
    : job_(job),
      batch_(batch),
      context_(context),
      first_shard_(first),
      end_shard_(end),
      shard_(first) {
  const Plan& plan = *job.plan;
  while (!plan.nodes[node_].shuffles || plan.nodes[node_].function) ++node_;
  for (const PlanMigration& migration : plan.migrations) {
    std::vector<StateSpec> stored;
    const std::size_t first_move = moves_.size();
    for (std::size_t state = 0; state < plan.states.size(); ++state) {
      const StateId to = job.catalog.state(plan.states[state].spec.name);
      const StateSpec& spec = job.catalog.states[to];
      if (spec.owner() != migration.state || !spec.migrates_from) continue;
      const std::size_t at = spec.name == migration.state ? 0 : stored.size();
      stored.insert(stored.begin() + at, job.catalog.states[*spec.migrates_from]);
      moves_.insert(moves_.begin() + first_move + at, {*spec.migrates_from, to, state});
    }
    if (stored.empty()) continue;
    auto prepared = migration.rules->prepare(stored, plan);
    for (std::size_t at = 0; at < prepared.size(); ++at) {
      moves_[first_move + at].rows = std::move(prepared[at]);
    }
  }
  for (Move& move : moves_) {
    move.links = plan.states[move.state].links;
    for (const auto& [name, link_of] : move.links) links_.insert(name);
  }
}

/// A thread sends each other one its rows, and then whether it has more, and its balance of links.
void Migrator::end_stage(std::size_t stage, ExecutorResult& result) {
  context_.enter(node_);
  if (stage == 0) {
    std::string trailer(1, static_cast<char>(advance(result)));
    put_raw(trailer, link_balance_);
    for (Buffer& buffer : context_.outgoing(node_)) append(buffer, trailer);
  }
  if (stage != 1) return;

  result.more = true;
  bool any_has_more = false;
  std::uint64_t balance = 0;
  for (std::size_t from = 0; from < context_.threads; ++from) {
    ByteReader in(context_.incoming(node_, from));
    while (in.rest().size() > 1 + sizeof balance) store(in);
    any_has_more |= in.byte() != 0;
    balance += in.raw<std::uint64_t>();
  }
  if (any_has_more) return;
  if (balance != 0) refuse_changed_links();
  result.migrated = !std::exchange(clearing_, false);
  move_ = 0;
  if (context_.thread == context_.first_local_thread) {
    log_info(result.migrated ? "every row is migrated" : "migrating the stored rows");
  }
}

bool Migrator::advance(ExecutorResult& result) {
  const auto deadline = batch_.started + std::min(kBatchTime, job_.options.batch_timeout / 8);
  // A row is in a shuffle, a cache and a delta at once.
  const std::size_t most_bytes = job_.budget.batch / job_.options.threads / 3;
  std::size_t rows = 0;
  std::size_t bytes = 0;
  for (; move_ < moves_.size(); ++move_, shard_ = first_shard_) {
    const Move& move = moves_[move_];
    WholeRows whole(*batch_.view, *job_.catalog.before, move.from);
    for (; shard_ < end_shard_; ++shard_, key_.clear()) {
      const auto cursor =
          batch_.view->scan(clearing_ ? move.to : move.from, static_cast<Shard>(shard_), key_, {});
      while (const StoredRow* const row = cursor->next()) {
        if (context_.interrupted) throw Abandoned();
        result.full = rows >= batch_.cut.max_records;
        if (result.full || bytes >= most_bytes || (rows > 0 && Clock::now() >= deadline)) {
          key_ = row->key;
          return true;
        }
        ++rows;
        bytes +=
            kRowOverhead + (clearing_ ? clear(move, *row) : send(move, *row, whole.value_of(*row)));
      }
    }
  }
  return false;
}

std::size_t Migrator::clear(const Move& move, const StoredRow& row) {
  RowCache& rows = context_.rows(move.state);
  rows.erase(rows.load(row.key, static_cast<Shard>(shard_)));
  return row.key.size() + row.value.size();
}

std::size_t Migrator::send(const Move& move, const StoredRow& stored, std::string_view value) {
  MigratedRow row{.key = std::string(stored.key), .value = std::string(value), .due = stored.due};
  try {
    if (!move.rows->convert(row, context_.now)) return 0;
    weigh_links(move, row);
  } catch (...) {
    blame(move.from, stored.key);
  }
  const Shard shard =
      row.placed_by ? job_.catalog.shard_of(move.to, *row.placed_by) : static_cast<Shard>(shard_);
  const std::string message = encoded(std::tie(move_, shard, row.key, row.value, row.due));
  append(context_.outgoing(node_)[owner_of(shard, context_.shards, context_.threads)], message);
  return message.size();
}

void Migrator::weigh_links(const Move& move, const MigratedRow& row) {
  for (const auto& [name, link_of] : move.links) {
    link_balance_ += stable_hash(name + link_of(row.key, row.value));
  }
  const std::string& own = job_.plan->states[move.state].spec.name;
  if (links_.contains(own)) link_balance_ -= stable_hash(own + row.key);
}

void Migrator::refuse_changed_links() const {
  std::vector<std::string> joins;
  for (const std::string& name : links_) joins.push_back(name.substr(0, name.find('/')));
  throw Error(fmt::format(
      "the migration changes a foreign key of the join_on \"{}\", whose rows would stay joined to "
      "the rows that they named before. The stored state is as it was: keep each foreign key, or "
      "drop those tables and run the job on the old input again",
      fmt::join(joins, "\" or \"")));
}

void Migrator::store(ByteReader& in) {
  if (context_.interrupted) throw Abandoned();
  const auto [index, shard, key, value, due] =
      read_value<std::tuple<std::size_t, Shard, std::string_view, std::string_view, Time>>(in);
  const Move& move = moves_.at(index);
  RowCache& rows = context_.rows(move.state);
  Row& row = rows.load(key, shard);
  if (!row.exists()) return rows.put(row, value, due);

  MigratedRow merged{.value = std::string(row.value()), .due = row.due()};
  try {
    if (!move.rows->merge(merged, value, due)) return rows.erase(row);
  } catch (...) {
    blame(move.to, key);
  }
  rows.put(row, merged.value, merged.due);
}

void Migrator::blame(StateId state, std::string_view key) const {
  const std::string cause = current_cause();
  const StateSpec& spec = job_.catalog.states[state];
  std::string shown;
  if (spec.tagged) {
    // More follows the key, so it is read as the first of a pair.
    key_to_json({.kind = Schema::Kind::tuple, .children = {spec.key, {}}}, key, shown);
    shown = shown.substr(1, shown.rfind(',') - 1);
  } else {
    key_to_json(spec.key, key, shown);
  }
  throw Error(fmt::format(
      "the migration of state \"{}\" failed on the key {:.200}: {}. The stored state is as it was: "
      "mend the migration, or run the job's version before",
      spec.name, shown, cause));
}

}  // namespace tine::detail
