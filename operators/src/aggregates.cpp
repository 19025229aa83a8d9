#include "aggregates.hpp"

#include <fmt/core.h>

#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {

void throw_overflow() { throw Overflow("a sum or count overflows 64 bits, or 38 decimal digits"); }

void throw_overflow(const Schema& schema, std::string_view key) {
  if (schema.kind == Schema::Kind::nothing) throw_overflow();
  std::string shown;
  key_to_json(schema, key, shown);
  throw Overflow(
      fmt::format("the sum for the key {:.200} overflows: integers have 64 bits, a {} "
                  "has 38 digits, and doubles go beyond that",
                  shown, worded("tine::Decimal", "numeric")));
}

std::string_view AggregateLayout::result_in(std::string_view row) const {
  ByteReader in(row);
  return hides() ? take_value(result, in) : row;
}

Aggregates::Aggregates(Operator* owner, const Own<Accumulators>& aggregator, Schema key)
    : owner_(owner),
      aggregator_(aggregator),
      facts_(aggregator->facts()),
      key_schema_(std::move(key)) {}

void Aggregates::run() {
  aggregator_->resize(slots_);
  answers_.make_room(queued_);
  const auto run_steps = [&](Walk& walk) {
    try {
      aggregator_->run(walk, owner_ != nullptr ? owner_->context().txid : 0, answers_);
    } catch (const Overflow&) {
      throw_overflow(key_schema_, walk.item<AggregateStep>().value.key);
    }
  };
  const Chunk steps(steps_.data(), queued_);
  if (owner_ == nullptr) {
    walk_alone(steps, run_steps);
  } else if (!owner_->walk(steps, run_steps)) {
    throw Abandoned();  // An answer may be missing.
  }
  queued_ = listed_ = 0;
}

void Aggregates::forget_answers() {
  answers_.clear();
  asked_ = 0;
}

void Aggregates::free_slots() {
  forget_answers();
  aggregator_->resize(0);
  slots_ = kPart + 1;
}

decltype(PlanState::fold) folding_with(const Own<Accumulators>& aggregator) {
  return [aggregates = Aggregates(nullptr, aggregator, {}), layout = AggregateLayout(*aggregator)](
             std::string_view state, std::optional<std::string_view> other, std::string& value,
             std::string& hidden) mutable {
    using enum AggregateStep::Op;
    aggregates.forget_answers();
    aggregates.step(load, Aggregates::kTotal, state);
    if (other) {
      aggregates.step(load, Aggregates::kPart, *other);
      aggregates.step(merge, Aggregates::kTotal, {}, Aggregates::kPart);
    }
    aggregates.ask(give_row, Aggregates::kTotal, 1);
    aggregates.run();
    if (aggregates.answer(0).front() == 0) return false;
    const std::string_view row = aggregates.answer(0).substr(1);
    const std::string_view result = layout.result_in(row);
    value.append(result);
    hidden.append(row.substr(result.size()));
    return true;
  };
}

}  // namespace tine::detail
