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

/// An answer to `give_row` or `fold` is a byte that says whether there is a row, and then that.
inline std::string_view row_in(std::string_view answer) {
  return {answer.begin() + 1, answer.end()};
}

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
    key_data_ = key.data();
    origin_ = &origin;
    key_size_ = key.size();
  }

  std::uint32_t new_slot() { return slots_++; }
  [[gnu::always_inline]] void step(Op op, std::uint32_t slot, std::string_view bytes = {},
                                   std::int64_t other = 0) {
    // Field by field, since copying a step that was just built would stall on its stores.
    auto& [origin, step] = steps_[queued_];
    origin = origin_;
    step.op = op;
    step.slot = slot;
    step.other = other;
    step.bytes = bytes;
    step.key = {key_data_, key_size_};
    if (++queued_ == kChunkItems) run();
  }
  /// Makes kTotal the merge of these slots.
  void gather(std::span<const std::uint32_t> slots) {
    const std::string_view bytes(reinterpret_cast<const char*>(slots.data()), slots.size_bytes());
    // Steps point into the lists, which must not move.
    if (listed_ + bytes.size() > lists_.size()) {
      run();
      lists_.resize(std::max(kListBytes, bytes.size()));
    }
    char* const list = lists_.data() + std::exchange(listed_, listed_ + bytes.size());
    step(Op::gather, kTotal, {list, write_bytes(list, bytes)});
  }
  /// Merges a partial state into a stored one, if any, and asks for the row.
  void fold(const std::string_view* stored, std::string_view partial) {
    if (stored != nullptr) steps_[queued_].value.stored = *stored;
    step(Op::fold, kTotal, partial, stored != nullptr ? 1 : 0);
    ++asked_;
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
  static constexpr std::size_t kListBytes = std::size_t{16} << 10;

  Operator* owner_;
  Own<Accumulators> aggregator_;
  AggregatorFacts facts_;
  Schema key_schema_;
  // The key's halves are apart, since reading both at once just after `focus` would stall.
  const char* key_data_ = nullptr;
  const Meta* origin_ = &kNoOrigin;
  std::size_t key_size_ = 0;
  std::vector<Item<AggregateStep>> steps_{kChunkItems};
  std::size_t queued_ = 0;
  std::string lists_;
  std::size_t listed_ = 0;
  std::uint32_t slots_ = kPart + 1;
  std::size_t asked_ = 0;
  Pieces answers_;
};

/// For PlanState::fold.
decltype(PlanState::fold) folding_with(const Own<Accumulators>& aggregator);

}  // namespace tine::detail
