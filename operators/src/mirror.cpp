// The kernel that applies a database's change events to a table.
#include "mirror.hpp"

#include <fmt/core.h>

#include "backlog.hpp"
#include "results.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kInserts = 1;
constexpr std::size_t kVersions = 2;

/// Where in the database's log a key, or the whole table, was last changed.
struct LogMark {
  Timestamp committed;
  /// 0 if it is not known.
  std::int64_t sequence = 0;
  /// The time of the key's latest version.
  Time valid_from;
  /// A delete came again, and so will its tombstone.
  bool skips_tombstone = false;

  auto place() const { return std::pair(committed, sequence); }
  BOOST_DESCRIBE_CLASS(LogMark, (), (committed, sequence, valid_from, skips_tombstone), (), ())
};

/// A row is its value and then a LogMark. `deleted_` has the marks of keys that have gone, and
/// `truncated_` that of the latest truncate, in each shard.
class MirrorKernel final : public Shuffling {
  using Op = ChangeEvent::Op;
  using Value = std::optional<std::string_view>;

 public:
  MirrorKernel(const OperatorSetup& setup, std::vector<KeyedInput> inputs, std::size_t state,
               bool goes_by_row_time)
      : Shuffling(setup),
        inputs_(std::move(inputs)),
        spec_(setup.plan.states[state].spec),
        rows_(context().rows(state)),
        deleted_(context().rows(state + 1)),
        truncated_(context().rows(state + 2)),
        backlog_(*this, state + 3, inputs_, gives_inserts()),
        goes_by_row_time_(goes_by_row_time) {}

  void push(std::size_t port, Chunk chunk) override {
    encode_each(inputs_[port], chunk,
                [&](std::string_view key, std::string_view change, const Meta* meta) {
                  RowKey to = hashed(key);
                  if (decoded<Op>(change) != Op::truncate)
                    return send_to(owner(to.shard), to, meta, port, change);
                  for (std::uint32_t shard = 0; shard < context().shards; ++shard) {
                    to.shard = static_cast<Shard>(shard);
                    send_to(owner(to.shard), to, meta, port, change);
                  }
                });
  }

  void finish() override {
    if (replay_table(*this, spec_, changes_)) return;
    Budget budget = backlog_.new_budget();
    const Backlog::Serve serve = [&](const Message& message, std::string& resume) {
      const auto change = decoded<SentChange>(message.payload);
      if (change.op == Op::truncate) return truncate(message, change, resume, budget);
      apply(message, change);
      return true;
    };
    backlog_.begin();
    backlog_.drain(budget, serve);
    receive_with_rows(Arrival::by_origin, rows_,
                      [&](std::span<const Message> messages, auto /*now_cached*/) {
                        for (const Message& message : messages) backlog_.offer(message, serve);
                      });
    DueRows due = DueRows::by_clock(*this, deleted_, context().now);
    while (Row* const row = due.next()) deleted_.erase(*row);
    due.finish();
    give_changes();
    inserts_.flush();
    versions_.flush();
  }

 private:
  /// For how long a deleted key's events are known when they come again.
  static constexpr Duration kDeletesKept = std::chrono::days(7);
  /// Before any record.
  static constexpr Time kAlways{Duration(-(std::int64_t{1} << 61))};

  struct Known {
    Value value;
    std::optional<LogMark> mark;
  };

  bool gives_inserts() const {
    return std::ranges::any_of(plan().nodes, [&](const PlanNode& other) {
      return std::ranges::any_of(other.inputs, [&](const Outlet& input) {
        return input.node == node_id() && input.output == kInserts;
      });
    });
  }

  Known known_of(const Row& row) {
    if (!row.exists()) return {std::nullopt, mark_in(deleted_.load(row.key(), row.shard()))};
    ByteReader in(row.value());
    const std::string_view value = take_value(spec_.value, in);
    return {value, read_value<LogMark>(in)};
  }

  static std::optional<LogMark> mark_in(const Row& row) {
    return row.exists() ? std::optional(decoded<LogMark>(row.value())) : std::nullopt;
  }

  Row& truncation_of(Shard shard) { return truncated_.load(encoded_key(shard), shard); }

  void apply(const Message& message, const SentChange& change) {
    Row& row = rows_.load(message.key.key, message.key.shard);
    auto [before, last] = known_of(row);
    if (change.op == Op::tombstone && !before) return;
    if (last && comes_again(change, *last)) {
      last->skips_tombstone = change.op == Op::erase;
      return store(row, before, *last);
    }

    // A snapshot's place says nothing of the changes that were under way.
    LogMark mark{change.committed, change.op == Op::snapshot ? 0 : change.sequence};
    const std::optional<LogMark> truncation = mark_in(truncation_of(row.shard()));
    const bool is_truncated = truncation && mark.place() < truncation->place();
    if (last && truncation && !is_truncated && !before) {
      last->valid_from = std::max(last->valid_from, truncation->valid_from);
    }
    // Only an as-of join has a use for such an update, whose former row has gone.
    const bool is_moot = is_truncated && change.op == Op::update && !has_readers(kVersions);
    const bool has_row = change.op != Op::erase && change.op != Op::tombstone && !is_moot;
    const Value after = has_row ? Value(whole_row(change, before)) : std::nullopt;
    const bool is_same = after == before && !is_truncated;
    mark.valid_from = is_same && last ? last->valid_from : valid_from(message.meta, change, last);
    const bool inserts = is_insert(change, before.has_value(), last, is_same);
    const bool precedes_truncate = inserts && before;
    if (inserts) {
      inserts_.begin_row({}).append(*after);
      inserts_.end_row(message.meta);
    }
    if (precedes_truncate)
      mark.valid_from = std::max(mark.valid_from, floor<Duration>(change.committed));
    if (!is_same || precedes_truncate) give_version(row, after, mark.valid_from, message.meta);
    store(row, after, mark);
    // The truncate came first, by another partition.
    if (is_truncated && after) remove(row, mark, *truncation, message.meta);
  }

  static bool is_insert(const SentChange& change, bool exists, const std::optional<LogMark>& last,
                        bool is_same) {
    if (change.op != Op::create && change.op != Op::snapshot) return false;
    if (!exists) return true;
    // The row is from a snapshot that the log overlaps, or from before a truncate that is to come.
    if (last->sequence == 0 && change.committed <= last->committed) return false;
    return change.op == Op::create && (!is_same || change.sequence != 0);
  }

  /// A connector that restarts sends its latest events once more.
  static bool comes_again(const SentChange& change, const LogMark& last) {
    if (change.op == Op::tombstone) return last.skips_tombstone;
    return change.op != Op::snapshot && change.sequence != 0 && change.sequence <= last.sequence &&
           change.committed <= last.committed;
  }

  Time valid_from(const Meta& meta, const SentChange& change,
                  const std::optional<LogMark>& last) const {
    if (change.op == Op::snapshot && !last && !goes_by_row_time_) return kAlways;
    const Time committed = floor<Duration>(change.committed);
    const Time own = meta.time == Time::min() ? committed : meta.time;
    return !last || own > last->valid_from ? own : std::max(last->valid_from, committed);
  }

  /// With the values that the event lacks taken from the row before it.
  std::string_view whole_row(const SentChange& change, const Value& before) {
    if (change.unavailable.empty()) return change.row;
    const std::vector<Schema>& fields = spec_.value.children;
    if (!before) {
      throw Error(
          fmt::format("the event lacks the large value of {}, which had not changed, and the job "
                      "has no earlier "
                      "row of its key. Set REPLICA IDENTITY FULL on the table, or have Debezium "
                      "take a snapshot",
                      fields.at(change.unavailable.front()).field));
    }
    ByteReader given(change.row);
    ByteReader stored(*before);
    clear_scratch(whole_);
    for (std::uint32_t at = 0; at < fields.size(); ++at) {
      const std::string_view own = take_value(fields[at], given);
      const std::string_view kept = take_value(fields[at], stored);
      whole_ += std::ranges::count(change.unavailable, at) > 0 ? kept : own;
    }
    return whole_;
  }

  /// Within the message's shard. Returns false, with the next key in `resume`, if it has stopped.
  bool truncate(const Message& message, const SentChange& change, std::string& resume,
                Budget& budget) {
    const LogMark truncation{change.committed, change.sequence, floor<Duration>(change.committed)};
    Row& latest = truncation_of(message.key.shard);
    if (const auto known = mark_in(latest); known && known->place() > truncation.place())
      return true;
    truncated_.put(latest, encoded(truncation));
    bool has_begun = false;
    return rows_.scan({message.key.shard, resume}, [&](Row& row) {
      if (std::exchange(has_begun, true) && budget.is_spent()) {
        resume = row.key();
        return false;
      }
      budget.spend(2 * row.key().size() + row.value().size());
      const LogMark last = *known_of(row).mark;
      if (last.place() <= truncation.place()) {
        remove(row, last, truncation, message.meta);
      } else if (truncation.valid_from <= last.valid_from) {
        // Its insert has overtaken the truncate, and the key had no row in between.
        Meta meta = message.meta;
        meta.early = true;
        give_version(row, std::nullopt, truncation.valid_from, meta);
      }
      return true;
    });
  }

  void remove(Row& row, const LogMark& last, const LogMark& truncation, Meta meta) {
    // It follows the row's last version, whichever partitions the two came by.
    meta.rank = 1;
    give_version(row, std::nullopt, std::max(last.valid_from, truncation.valid_from), meta);
    store(row, std::nullopt, last);
  }

  void give_version(const Row& row, const Value& value, Time from, Meta meta) {
    if (!has_readers(kVersions)) return;
    meta.time = from;
    put_optional(versions_.begin_row(row.key()), value);
    versions_.end_row(meta);
  }

  void store(Row& row, const Value& value, const LogMark& mark) {
    if (row.note == 0 && has_readers()) {
      row.note = 1;
      touched_.emplace_back(&row, row.exists() ? known_of(row).value : std::nullopt);
    }
    if (!value) {
      rows_.erase(row);
      return deleted_.put(deleted_.load(row.key(), row.shard()), encoded(mark),
                          context().now + kDeletesKept);
    }
    clear_scratch(value_);
    encode_value(mark, value_.append(*value));
    rows_.put(row, value_);
  }

  void give_changes() {
    for (const auto& [row, before] : touched_) {
      row->note = 0;
      const Value after = row->exists() ? known_of(*row).value : std::nullopt;
      if (before == after) continue;
      std::string& change = changes_.begin_row(row->key());
      put_optional(change, before);
      put_optional(change, after);
      changes_.end_row(kNoOrigin);
    }
    touched_.clear();
    changes_.flush();
  }

  std::vector<KeyedInput> inputs_;
  const StateSpec& spec_;
  RowCache& rows_;
  RowCache& deleted_;
  RowCache& truncated_;
  Backlog backlog_;
  bool goes_by_row_time_;
  /// The rows that this batch has written, with their values before it.
  std::vector<std::pair<Row*, std::optional<std::string>>> touched_;
  std::string whole_;
  std::string value_;
  Results changes_{*this, {}};
  Results inserts_{*this, {}, kInserts};
  Results versions_{*this, {}, kVersions};
};

/// Picks the key or the value of each EncodedRow.
class RowPart final : public Implementing<RowPart, Picking> {
 public:
  RowPart(Schema schema, std::string_view EncodedRow::*part)
      : schema_(std::move(schema)), part_(part) {}

  void describe(Schema& schema) const override { schema = schema_; }
  void pick(Walk& walk, Pieces& out) override {
    do {
      out.add_view(walk.item<EncodedRow>().value.*part_);
    } while (walk.next());
  }

 private:
  Schema schema_;
  std::string_view EncodedRow::*part_;
};

}  // namespace

MirrorPoint add_mirror_table(const std::vector<KeyedInput>& inputs, const Label& label,
                             const Schema& row, bool goes_by_row_time) {
  const PlanPoint& first = inputs.front().point;
  const std::string name(label.name);
  const Schema key = schema_picked_by(inputs.front().key);
  const Schema mark = schema_of<LogMark>();
  const std::size_t state = first.add_state(
      {{.name = name, .kind = "mirror", .key = key, .value = row, .hidden = mark}, true});
  first.add_state({{.name = name + "/(deleted)",
                    .kind = "deleted keys",
                    .key = key,
                    .hidden = mark,
                    .internal = true}});
  first.add_state({{.name = name + "/(truncated)",
                    .kind = "truncates",
                    .key = schema_of<Shard>(),
                    .hidden = mark,
                    .internal = true}});
  add_backlog_state(name, inputs);

  PlanNode node{.make = maker<MirrorKernel>(inputs, state, goes_by_row_time),
                .shuffles = true,
                .gives_at_once = true,
                .gives_versions = true,
                .state = state};
  if (inputs.size() > 1) node.inputs = {inputs.back().point.outlet};
  const PlanPoint mirror = first.then(label, std::move(node));
  mirror.node().timed = first.node().timed;
  const PlanPoint changes = add_merge({mirror}, {"changes", label.here, label.name});
  changes.node().timed = false;
  return {{changes, state},
          mirror.output(kInserts),
          {mirror.output(kVersions), new RowPart(key, &EncodedRow::key),
           new RowPart({.kind = ValueKind::optional, .children = {row}}, &EncodedRow::value)}};
}

}  // namespace tine::detail
