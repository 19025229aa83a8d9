#pragma once

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// Throws an Overflow that names the key.
[[noreturn]] void throw_overflow(const Schema& schema, std::string_view key);

/// The two parts of a stored aggregate: its result, which queries read without the job's code, and
/// then its state, unless the result says it all.
struct AggregateLayout {
  explicit AggregateLayout(const Accumulators& aggregator) { aggregator.describe(result, hidden); }

  bool hides() const { return hidden.kind != Schema::Kind::nothing; }
  std::string_view result_in(std::string_view row) const;
  /// The part that says it all.
  std::string_view state_in(std::string_view row) const {
    return hides() ? row.substr(result_in(row).size()) : row;
  }

  Schema result;
  Schema hidden;
};

/// Queues steps for a kernel's Accumulators, and has them run a chunk at a time. The bytes that a
/// step is given must last until it has run.
class Aggregates {
 public:
  using Op = AggregateStep::Op;

  /// Slots that are always there, for a result that lasts only until it is given.
  static constexpr std::uint32_t kTotal = 0;
  static constexpr std::uint32_t kPart = 1;

  /// Without an `owner` to blame them on a record, exceptions reach the caller.
  Aggregates(Operator* owner, const Own<Accumulators>& aggregator, Schema key);

  Accumulators& accumulators() const { return *aggregator_; }
  const AggregatorFacts& facts() const { return facts_; }

  /// The steps from now on are for this key, and on behalf of that origin.
  void focus(std::string_view key, const Meta& origin = kNoOrigin) {
    key_ = key;
    origin_ = &origin;
  }

  std::uint32_t new_slot() { return slots_++; }
  void step(Op op, std::uint32_t slot, std::string_view bytes = {}, std::int64_t other = 0) {
    steps_.push_back({origin_, {op, slot, other, bytes, key_}});
    if (steps_.size() == kChunkItems) run();
  }
  /// For a step that gives a piece. Returns the index of that.
  std::size_t ask(Op op, std::uint32_t slot, std::int64_t other = 0) {
    step(op, slot, {}, other);
    return asked_++;
  }

  void run();
  /// Valid from a `run` to the next step.
  std::string_view answer(std::size_t index) const { return answers_[index]; }

  // Both need every step to have run.
  void forget_answers();
  void free_slots();

 private:
  Operator* owner_;
  Own<Accumulators> aggregator_;
  AggregatorFacts facts_;
  Schema key_schema_;
  std::string_view key_;
  const Meta* origin_ = &kNoOrigin;
  std::vector<Item<AggregateStep>> steps_;
  std::uint32_t slots_ = kPart + 1;
  std::size_t asked_ = 0;
  Pieces answers_;
};

/// For PlanState::fold.
decltype(PlanState::fold) folding_with(const Own<Accumulators>& aggregator);

}  // namespace tine::detail
