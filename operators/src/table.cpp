// The kernel that writes a table.
#include "table.hpp"
#include "combiner.hpp"
#include "results.hpp"
#include "tallies.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {
namespace {

/// Each value is an optional, which replaces the last.
class LatestValues final : public Implementing<LatestValues, Accumulators> {
 public:
  explicit LatestValues(Schema value) : value_(std::move(value)) {}

  AggregatorFacts facts() const override { return {.name = "latest", .is_flat = true}; }
  void describe(Schema& result, Schema& /*hidden*/) const override { result = value_; }
  void resize(std::size_t slots) override { values_.resize(slots); }
  void add(Walk& /*walk*/, const std::uint32_t* /*slots*/, TxId /*txid*/) override {
    throw std::logic_error("values with no merge are sent as they are");
  }

  /// It keeps views, since rows and messages last until their keys' rows are written.
  void run(Walk& walk, TxId /*txid*/, Pieces& out) override {
    do {
      const AggregateStep& step = walk.item<AggregateStep>().value;
      std::optional<std::string_view>& value = values_[step.slot];
      if (step.op == AggregateStep::Op::load) {
        value = step.bytes;
      } else if (step.op == AggregateStep::Op::add) {
        ByteReader in(step.bytes);
        value = in.byte() != 0 ? std::optional(in.rest()) : std::nullopt;
      } else {
        put_optional(out.bytes(), value);
        out.end_piece();
      }
    } while (walk.next());
  }

 private:
  Schema value_;
  std::vector<std::optional<std::string_view>> values_;
};

class TableKernel final : public Shuffling {
  using Op = Aggregates::Op;

 public:
  TableKernel(const OperatorSetup& setup, const KeyedInput& input,
              const Own<Accumulators>& aggregator, std::size_t state)
      : Shuffling(setup),
        input_(input),
        spec_(setup.plan.states[state].spec),
        ttl_(setup.plan.states[state].ttl),
        rows_(setup.context.rows(state)),
        layout_(*aggregator),
        states_(this, aggregator, spec_.key),
        combiner_(*this, aggregator, spec_.key,
                  [this](std::string_view bytes, std::string_view partial, const Meta* origin) {
                    const RowKey key = hashed(bytes, &spec_);
                    send_to(owner(key.shard), key, origin, 0, partial);
                  }) {
    if (states_.facts().has_tallies) tallies_.emplace(*this, state + 1, spec_.key);
  }

  void push(std::size_t /*port*/, Chunk chunk) override {
    if (!states_.facts().merges) return send_by_key(input_, chunk, 0, &spec_);
    combiner_.add(chunk, pick(*input_.key, chunk, keys_));
    keys_.clear();
  }

  void send() override { combiner_.send(); }

  void finish() override {
    if (replay_table(*this, spec_, changes_)) return;
    if (tallies_) tallies_->sweep();
    if (ttl_) expire();
    const AggregatorFacts& facts = states_.facts();
    // So small a state is cheaper to decode again than to keep. But a row changes once a batch.
    const bool keeps_states = !facts.is_flat || has_readers() || ttl_;
    receive_with_rows(arrival_for(facts.merges), rows_,
                      [&](std::span<const Message> messages, std::span<Row* const> rows) {
                        if (!keeps_states && facts.merges) return fold(messages, rows);
                        for (std::size_t at = 0; at < rows.size(); ++at)
                          absorb(messages[at], *rows[at]);
                        if (!keeps_states) write_all();
                        states_.run();
                      });
    write_all();
    changes_.flush();
  }

 private:
  static constexpr std::uint32_t kNoSlot = 0;

  /// A row that this batch changes.
  struct Touched {
    Row* row;
    /// As it was. An erased row keeps these bytes until it is written.
    std::optional<std::string_view> before;
    std::uint32_t slot = kNoSlot;
  };

  Touched& touch(Row& row) {
    if (row.note != 0) return touched_[row.note - 1];
    Touched& touched = touched_.emplace_back(Touched{&row});
    row.note = static_cast<std::uint32_t>(touched_.size());
    if (row.exists()) touched.before = row.value();
    if (row.due() <= context().now) erase(row);
    return touched;
  }

  void erase(Row& row) {
    if (tallies_) tallies_->drop(row);
    rows_.erase(row);
  }

  /// A row that is left for a later batch counts as gone already, here and in look-ups.
  void expire() {
    DueRows due = DueRows::by_clock(*this, rows_, context().now);
    while (Row* const row = due.next()) touch(*row);
    due.finish();
  }

  void absorb(const Message& message, Row& row) {
    Touched& touched = touch(row);
    states_.focus(row.key(), message.meta);
    if (touched.slot == kNoSlot) {
      touched.slot = states_.new_slot();
      if (row.exists()) states_.step(Op::load, touched.slot, layout_.state_in(row.value()));
    }
    states_.step(states_.facts().merges ? Op::merge_partial : Op::add, touched.slot,
                 message.payload);
  }

  /// The same as `absorb` and `write_all`, in one step for each message.
  void fold(std::span<const Message> messages, std::span<Row* const> rows) {
    for (std::size_t first = 0, end = 0; first < rows.size(); first = end) {
      // A row that comes again must be written first.
      for (; end < rows.size() && std::exchange(rows[end]->note, 1) == 0; ++end) {
        const Row& row = *rows[end];
        const std::string_view stored = row.exists() ? layout_.state_in(row.value()) : "";
        states_.focus(row.key(), messages[end].meta);
        states_.fold(row.exists() ? &stored : nullptr, messages[end].payload);
      }
      states_.run();
      for (std::size_t at = first; at < end; ++at) {
        const std::string_view answer = states_.answer(at - first);
        rows[at]->note = 0;
        answer.front() != 0 ? rows_.put(*rows[at], row_in(answer)) : erase(*rows[at]);
      }
      states_.forget_answers();
    }
  }

  void write_all() {
    if (tallies_) states_.run();
    for (std::span rest(touched_); !rest.empty();) {
      const std::span some = rest.first(std::min(rest.size(), kChunkItems / 4));
      rest = rest.subspan(some.size());
      write(some);
    }
    touched_.clear();
    states_.free_slots();
  }

  void write(std::span<Touched> some) {
    for (const Touched& touched : some) {
      if (touched.slot == kNoSlot) continue;
      if (tallies_) tallies_->spill(*touched.row, states_.accumulators(), touched.slot);
      states_.focus(touched.row->key());
      states_.ask(Op::give_row, touched.slot, 1);
    }
    states_.run();
    const Time due = ttl_ ? shifted(context().now, *ttl_) : kNotDue;
    std::size_t answered = 0;
    for (const auto& [row, before, slot] : some) {
      row->note = 0;
      const std::string_view answer = slot == kNoSlot ? "" : states_.answer(answered++);
      std::optional<std::string_view> after;
      if (answer.starts_with('\1')) after = row_in(answer);
      if (has_readers() && (before || after)) give_change(row->key(), before, after);
      after ? rows_.put(*row, *after, due) : erase(*row);
    }
    states_.forget_answers();
  }

  void give_change(std::string_view key, const std::optional<std::string_view>& before,
                   const std::optional<std::string_view>& after) {
    std::string& change = changes_.begin_row(key);
    for (const auto& row : {before, after}) {
      put_optional(change, row ? std::optional(layout_.result_in(*row)) : std::nullopt);
    }
    changes_.end_row(kNoOrigin);
  }

  KeyedInput input_;
  const StateSpec& spec_;
  std::optional<Duration> ttl_;
  RowCache& rows_;
  AggregateLayout layout_;
  Aggregates states_;
  Combiner combiner_;
  Pieces keys_;
  std::optional<Tallies> tallies_;
  std::vector<Touched> touched_;
  Results changes_{*this, {}};
};

TablePoint add_table_of(const KeyedInput& input, const Label& label,
                        const Own<Accumulators>& aggregator, const TableOptions& options,
                        StateSpec spec) {
  const AggregatorFacts facts = aggregator->facts();
  spec.kind = "table";
  spec.definition = facts.name + (options.ttl ? " with a ttl" : "");
  spec.key = schema_picked_by(input.key);
  aggregator->describe(spec.value, spec.hidden);
  spec.shard_fields = options.shard_fields;
  const bool has_fields =
      spec.key.kind == Schema::Kind::tuple || spec.key.kind == Schema::Kind::structure;
  require(
      options.shard_fields == 0 || (has_fields && options.shard_fields < spec.key.children.size()),
      label, "shard_fields needs a tuple or struct key with more fields than that");
  require(options.ttl.value_or(Duration(1)) > Duration(0), label, "the ttl must be above zero");
  const std::size_t state = input.point.add_state({.spec = std::move(spec),
                                                   .ttl = options.ttl,
                                                   .fold = folding_with(aggregator),
                                                   .merges = facts.merges});
  if (facts.has_tallies) add_spilled_state(input.point, state, Tallies::schemas());
  const PlanPoint changes = input.point.then(
      label, {.make = maker<TableKernel>(input, aggregator, state), .shuffles = true});
  if (facts.merges && (input.point.node().timed || !facts.uses_stamps))
    changes.node().order = PlanNode::Order::is_ignored;
  if (options.ttl) changes.node().state = state;
  changes.node().timed = false;
  return {changes, state};
}

Own<Accumulators> latest_of(const KeyedInput& input) {
  return new LatestValues(schema_picked_by(input.value).children.at(0));
}

}  // namespace

TablePoint add_table(const KeyedInput& input, const Label& label,
                     const Own<Accumulators>& aggregator, const TableOptions& options) {
  return add_table_of(input, label, aggregator, options, {.name = std::string(label.name)});
}

TablePoint add_latest_table(const KeyedInput& input, const Label& label,
                            const TableOptions& options) {
  return add_table(input, label, latest_of(input), options);
}

TablePoint add_index(const KeyedInput& input, const Label& label, const std::string& name) {
  return add_table_of(input, label, latest_of(input), {.shard_fields = 1},
                      {.name = name, .internal = true});
}

void note_derived(const TablePoint& table, std::size_t input) {
  std::vector<PlanState>& states = table.changes.plan->states;
  states[table.state].spec.derived_from.push_back(states[input].spec.name);
}

}  // namespace tine::detail
