#pragma once

#include <ranges>

#include "tine/detail/builder.hpp"
#include "tine/options.hpp"

// Operators that take one value at a time, on the thread that has it.
namespace tine::detail {

/// `F` is called with a value and a function that emits an Out.
template <class T, class Out, class F>
class Transform final : public Operator {
 public:
  Transform(const OperatorSetup& setup, F function)
      : Operator(setup), function_(std::move(function)) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    each(chunk<T>(items, count), [&](const Item<T>& item) {
      function_(item.value,
                [&](auto&& out) { out_.add(std::forward<decltype(out)>(out), item.meta); });
    });
    out_.flush();
  }

 private:
  F function_;
  Output<Out> out_{*this};
};

/// Passes on runs of the chunk itself, so values are never copied.
template <class T, class F>
class Filter final : public Operator {
 public:
  Filter(const OperatorSetup& setup, F keeps) : Operator(setup), keeps_(std::move(keeps)) {}

  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    const Chunk<T> items = chunk<T>(data, count);
    if constexpr (std::is_trivially_copyable_v<T>) {
      each(items, [&](const Item<T>& item) {
        if (std::invoke(keeps_, item.value)) out_.add(item.value, item.meta);
      });
      out_.flush();
    } else {
      std::size_t run = 0;
      for (std::size_t at = 0; at <= count; ++at) {
        bool kept = false;
        if (at < count) {
          guarded(*items[at].meta,
                  [&] { kept = static_cast<bool>(std::invoke(keeps_, items[at].value)); });
        }
        if (kept) continue;
        if (run < at) emit(0, &items[run], at - run);
        run = at + 1;
      }
    }
  }

 private:
  F keeps_;
  Output<T> out_{*this};
};

template <class T, class F>
class Peek final : public Operator {
 public:
  Peek(const OperatorSetup& setup, F observe) : Operator(setup), observe_(std::move(observe)) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    if (!context().on_event_time) {
      each(chunk<T>(items, count), [&](const Item<T>& item) { std::invoke(observe_, item.value); });
    }
    emit(0, items, count);
  }

 private:
  F observe_;
};

/// Passes on whatever comes in on any port.
class Relay final : public Operator {
 public:
  using Operator::Operator;
  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    emit(0, items, count);
  }
};

template <class T>
class WithoutTime final : public Operator {
 public:
  using Operator::Operator;
  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    for (const Item<T>& item : chunk<T>(items, count)) {
      Meta meta = *item.meta;
      meta.time = Time::min();
      out_.add_copying(item.value, meta);
    }
    out_.flush();
  }

 private:
  Output<T> out_{*this};
};

/// What `flat_map` gets from one result of its function.
template <class Many>
struct Flattening {
  using Element = std::ranges::range_value_t<Many>;

  template <class Result, class Emit>
  static void visit(Result&& many, Emit emit) {
    // The elements of a container that the function made can be moved from.
    constexpr bool kOwned =
        !std::is_lvalue_reference_v<Result> && (Collection<Many> || Mapping<Many>);
    for (auto&& element : many) {
      if constexpr (kOwned) {
        emit(std::move(element));
      } else {
        emit(element);
      }
    }
  }
};

template <class V>
struct Flattening<std::optional<V>> {
  using Element = V;

  template <class Result, class Emit>
  static void visit(Result&& maybe, Emit emit) {
    if (maybe) emit(*std::forward<Result>(maybe));
  }
};

template <class T, class F>
class EventTimes final : public Operator {
 public:
  EventTimes(const OperatorSetup& setup, F time_of)
      : Operator(setup), time_of_(std::move(time_of)) {}

  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    const Chunk<T> items = chunk<T>(data, count);
    if (const auto& note = context().on_event_time) {
      return each(items,
                  [&](const Item<T>& item) { note(item.meta->offset, time_of(item.value)); });
    }
    std::optional<PartitionClock> clock;
    std::uint32_t partition = kNoPartition;
    each(items, [&](const Item<T>& item) {
      Meta meta = *item.meta;
      meta.time = time_of(item.value);
      if (meta.partition != partition) clock.emplace(context().clock(partition = meta.partition));
      meta.watermark = clock->observe(meta.time, meta.watermark, meta.offset);
      out_.add_copying(item.value, meta);
    });
    out_.flush();
  }

 private:
  Time time_of(const T& value) {
    if constexpr (Optional<ResultOf<F, T>>) {
      const auto time = std::invoke(time_of_, value);
      if (!time) throw Error("it has no event time");
      return *time;
    } else {
      return std::invoke(time_of_, value);
    }
  }

  F time_of_;
  Output<T> out_{*this};
};

}  // namespace tine::detail
