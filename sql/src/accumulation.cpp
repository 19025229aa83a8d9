#include "accumulation.hpp"

#include "aggregators.hpp"

namespace tine::sql {
namespace {

class RowAccumulators final : public Implementing<RowAccumulators, Accumulators> {
  using Op = AggregateStep::Op;

 public:
  RowAccumulators(const Columns& columns, const Flow& input, const Accumulation& what)
      : what_(what) {
    for (const AggregateCall& call : what.calls) {
      const Type argument = call.argument ? columns.type(*call.argument) : Type();
      const Type result =
          named(columns.type(call.result),
                what.names.empty() ? columns.lineage(call.result) : what.names[parts_.size()]);
      parts_.push_back({make_aggregator(call, argument, result, what.retracts), argument, result});
      if (call.argument)
        parts_.back().column = input.select(columns, ColumnList{*call.argument}).slots.front();
    }
    if (counts_rows())
      parts_.push_back({make_aggregator({}, {}, {}, true), {}, named({}, "(rows)")});
  }

  AggregatorFacts facts() const override {
    AggregatorFacts facts{.name = "aggregates", .merges = true, .is_flat = true};
    for (const Part& part : parts_) {
      facts.is_flat &= part.states->is_flat();
      facts.grows |= part.states->grows();
    }
    return facts;
  }

  void describe(Schema& result, Schema& hidden) const override {
    std::vector<Type> fields;
    for (const Part& part : shown()) fields.push_back(part.result);
    result = schema_for(what_.is_record ? fields.front().parts : fields, Form::value);
    if (what_.counts_copies) result.codec = kCopiesNote;
    hidden.kind = ValueKind::structure;
    for (const Part& part : parts_) part.states->describe(add_child(hidden, part.result.field));
  }

  void resize(std::size_t slots) override {
    for (Part& part : parts_) part.states->resize(slots);
  }

  void add(Walk& walk, const std::uint32_t* slots, TxId /*txid*/) override {
    for (Part& part : parts_) part.states->add(walk, slots, part.column);
    walk.at = walk.chunk.size;
  }

  void run(Walk& walk, TxId /*txid*/, Pieces& out) override {
    do {
      const AggregateStep& step = walk.item<AggregateStep>().value;
      if (take(step)) continue;
      write_piece(step, out.bytes());
      out.end_piece();
    } while (walk.next());
  }

 private:
  struct Part {
    Own<Aggregator> states;
    Type argument;
    Type result;
    std::optional<std::size_t> column;
  };

  bool counts_rows() const { return what_.retracts && !what_.is_total; }
  std::span<const Part> shown() const { return std::span(parts_).first(what_.calls.size()); }

  void clear(std::size_t slot) {
    for (Part& part : parts_) part.states->clear(slot);
  }
  void merge(std::size_t slot, std::size_t other) {
    for (Part& part : parts_) part.states->merge(slot, other);
  }
  void merge(std::size_t slot, std::string_view state) {
    ByteReader in(state);
    for (Part& part : parts_) part.states->merge(slot, in);
  }

  /// Changes the slot as the step says. Returns false if it also gives a piece.
  [[gnu::always_inline]] bool take(const AggregateStep& step) {
    if (step.op == Op::load || step.op == Op::gather || step.op == Op::fold) clear(step.slot);
    if (step.op == Op::fold && step.other != 0) merge(step.slot, step.stored);
    if (step.op == Op::load || step.op == Op::merge_partial || step.op == Op::fold) {
      merge(step.slot, step.bytes);
      return step.op != Op::fold;
    }
    ByteReader in(step.bytes);
    if (step.op == Op::gather) {
      while (!in.done()) merge(step.slot, in.raw<std::uint32_t>());
    } else if (step.op == Op::merge) {
      merge(step.slot, static_cast<std::size_t>(step.other));
    } else if (step.op == Op::add) {
      arena_.reset();
      for (Part& part : parts_)
        part.states->add(step.slot,
                         part.column ? read_value(part.argument, in, arena_) : whole_value(0), 1);
    } else {
      return false;
    }
    return true;
  }

  [[gnu::always_inline]] void write_piece(const AggregateStep& step, std::string& out) {
    if (step.op == Op::give_row || step.op == Op::fold) {
      const bool has_row =
          !counts_rows() || parts_.back().states->result(step.slot, arena_).whole != 0;
      put_primitive(out, has_row);
      if (!has_row) return;
    }
    if (step.op != Op::give_partial) {
      if (arena_.bytes() > 0) arena_.reset();
      for (const Part& part : shown())
        write_result(part.result, part.states->result(step.slot, arena_), out);
    }
    if (step.op == Op::give_result) return;
    for (const Part& part : parts_) part.states->write(step.slot, out);
  }

  void write_result(const Type& type, Value result, std::string& out) const {
    if (!what_.is_record) return write_value(type, result, out);
    for (std::size_t at = 0; at < type.parts.size(); ++at)
      write_value(type.parts[at], result.is_null ? result : result.first[at], out);
  }

  Accumulation what_;
  std::vector<Part> parts_;
  Arena arena_;
};

}  // namespace

ColumnList Accumulation::arguments() const {
  ColumnList all;
  for (const AggregateCall& call : calls) {
    if (call.argument) all.push_back(*call.argument);
  }
  return all;
}

ColumnList Accumulation::results() const {
  ColumnList all;
  for (const AggregateCall& call : calls) all.push_back(call.result);
  return all;
}

Own<Accumulators> accumulators(const Columns& columns, const Flow& input,
                               const Accumulation& what) {
  return new RowAccumulators(columns, input, what);
}

}  // namespace tine::sql
