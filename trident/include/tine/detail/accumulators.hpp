#pragma once

#include "tine/detail/aggregation.hpp"

// A job's aggregator, as the table that kernels call.
namespace tine::detail {

/// `Self` runs the steps that need a codec for more than a partial state.
template <class Self, class T, class A, bool kAddsEncoded>
class TypedAccumulators : public Implementing<Self, Accumulators> {
 public:
  using State = typename A::State;

  explicit TypedAccumulators(A aggregator) : aggregator_(std::move(aggregator)) {
    require_owned<State>();
  }
  TypedAccumulators(const TypedAccumulators& other) : aggregator_(other.aggregator_) {}

  AggregatorFacts facts() const final {
    return {name_of(aggregator_),
            Mergeable<A>,
            std::is_trivially_destructible_v<State>,
            Grows<A>,
            HasTallies<A>,
            MayOverflow<A>,
            AddsWithStamp<A, T>};
  }

  void resize(std::size_t slots) final { slots_.resize(slots); }

  void add(Walk& walk, const std::uint32_t* slots, TxId txid) final {
    Slot* const states = slots_.data();
    for (std::size_t at = walk.at; at < walk.chunk.size; ++at)
      __builtin_prefetch(states + slots[at]);
    do {
      const Item<T>& item = walk.item<T>();
      add_to(aggregator_, states[slots[walk.at]].state, item.value, stamp_of(*item.meta, txid));
    } while (walk.next());
  }

  void run(Walk& walk, TxId txid, Pieces& out) final {
    do {
      const auto& [meta, step] = walk.item<AggregateStep>();
      State& own = state(step.slot);
      if (step.op == Op::add || step.op == Op::add_at) {
        if constexpr (kAddsEncoded) {
          add_to(aggregator_, own, decoded<T>(step.bytes),
                 step.op == Op::add ? stamp_of(*meta, txid) : Stamp{step.other});
        }
      } else if (step.op == Op::merge_partial) {
        if constexpr (Mergeable<A>) {
          auto partial = decoded<State>(step.bytes);
          merge(own, partial);
        }
      } else if (step.op == Op::give_partial) {
        if constexpr (Mergeable<A>) encode_value(own, out.bytes());
        out.end_piece();
      } else {
        static_cast<Self&>(*this).run_stored(step, own, out);
      }
    } while (walk.next());
  }

 protected:
  using Op = AggregateStep::Op;

  State& state(std::size_t slot) { return slots_[slot].state; }
  void merge(State& own, State& other) {
    if constexpr (Mergeable<A>) aggregator_.merge(own, other);
  }

  A aggregator_;

 private:
  /// A vector of these is no std::vector<bool>.
  struct Slot {
    State state{};
  };

  std::vector<Slot> slots_;
};

/// For tables and windows.
template <class T, class A, bool kAddsEncoded>
class StoredAccumulators final
    : public TypedAccumulators<StoredAccumulators<T, A, kAddsEncoded>, T, A, kAddsEncoded> {
  using State = typename A::State;
  using Op = AggregateStep::Op;
  static constexpr bool kHidesState = HasResult<A> && !OptionalState<A>;

 public:
  using StoredAccumulators::TypedAccumulators::TypedAccumulators;

  void describe(Schema& result, Schema& hidden) const override {
    describe_type<AggregateOf<A>>(result);
    if constexpr (kHidesState) describe_type<State>(hidden);
  }

  void find_tallies(std::uint32_t slot, TallyFinder& finder) override {
    if constexpr (HasTallies<A>) this->aggregator_.find_tallies(this->state(slot), finder);
  }

  void run_stored(const AggregateStep& step, State& own, Pieces& out) {
    if (step.op == Op::merge) return this->merge(own, this->state(step.other));
    if (step.op == Op::load || step.op == Op::gather) {
      own = State{};
      if (step.op == Op::load) return load(step.bytes, own);
      for (ByteReader slots(step.bytes); !slots.done();)
        this->merge(own, this->state(slots.raw<std::uint32_t>()));
      return;
    }
    if (step.op == Op::fold) return fold(step, out);
    bool flag = true;
    if (step.op == Op::weigh) {
      if constexpr (MayOverflow<A>) flag = this->aggregator_.is_large(own, step.other);
    } else if (step.other != 0) {
      flag = has_result(this->aggregator_, own);
    }
    if (step.op != Op::give_result) put_primitive(out.bytes(), flag);
    if (step.op != Op::weigh && flag) write(own, step.op == Op::give_row, out.bytes());
    out.end_piece();
  }

 private:
  static void load(std::string_view bytes, State& own) {
    ByteReader in(bytes);
    if constexpr (OptionalState<A>) {
      decode_value(in, own.emplace());
    } else {
      decode_value(in, own);
    }
  }

  void fold(const AggregateStep& step, Pieces& out) {
    if constexpr (Mergeable<A> && std::is_trivially_destructible_v<State>) {
      State own{};
      if (step.other != 0) load(step.stored, own);
      auto partial = decoded<State>(step.bytes);
      this->merge(own, partial);
      const bool has_row = has_result(this->aggregator_, own);
      put_primitive(out.bytes(), has_row);
      if (has_row) write(own, true, out.bytes());
      out.end_piece();
    }
  }

  void write(const State& own, bool with_hidden, std::string& out) {
    if constexpr (OptionalState<A>) {
      encode_value(filled(own), out);
    } else if constexpr (kHidesState) {
      encode_value(this->aggregator_.result(own), out);
      if (with_hidden) encode_value(own, out);
    } else {
      encode_value(own, out);
    }
  }
};

/// For an aggregate of one batch. Its result needs no codec, and with no merge nor does its state.
template <class T, class A, class K, bool kGrouped>
class BatchAccumulators final
    : public TypedAccumulators<BatchAccumulators<T, A, K, kGrouped>, T, A, !Mergeable<A>> {
 public:
  using Out = std::conditional_t<kGrouped, Entry<K, AggregateOf<A>>, AggregateOf<A>>;
  using BatchAccumulators::TypedAccumulators::TypedAccumulators;

  ItemType output() const override { return item_type<Out>(); }

  void give(Walk& walk, std::uint32_t first, Output& out) override {
    do {
      const auto& own = this->state(first + walk.at);
      if (!has_result(this->aggregator_, own)) continue;
      if constexpr (kGrouped) {
        out.add<Out>(Out{decoded_key<K>(walk.item<std::string_view>().value),
                         result_of(this->aggregator_, own)},
                     &kNoOrigin);
      } else {
        out.add<Out>(result_of(this->aggregator_, own), &kNoOrigin);
      }
    } while (walk.next());
  }

  void run_stored(const AggregateStep& /*step*/, typename A::State& /*own*/, Pieces& /*out*/) {
    throw_error("an aggregate of one batch is never stored");
  }
};

}  // namespace tine::detail
