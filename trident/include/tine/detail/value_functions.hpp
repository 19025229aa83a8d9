#pragma once

#include <memory>
#include <ranges>

#include "tine/detail/builder.hpp"

// A job's functions of single values, as the tables that kernels call.
namespace tine::detail {

/// `F` is called with a T and a function that emits an Out.
template <class T, class Out, class F>
class Transformer final : public Implementing<Transformer<T, Out, F>, Transforming> {
 public:
  explicit Transformer(F function) : function_(std::move(function)) {}

  ItemType output() const override { return item_type<Out>(); }
  void transform(Walk& walk, Output& out) override {
    do {
      const Item<T>& item = walk.item<T>();
      function_(item.value,
                [&](auto&& made) { out.add<Out>(static_cast<decltype(made)>(made), item.meta); });
    } while (walk.next());
  }

 private:
  F function_;
};

template <class Out, class F>
Transforming* row_decoder(F decode) {
  return new Transformer<EncodedRow, Out, F>(std::move(decode));
}

/// For rows whose value is an Out.
template <class Out>
Transforming* value_decoder() {
  return row_decoder<Out>([](const EncodedRow& row, auto emit) { emit(decoded<Out>(row.value)); });
}

/// For a window's rows, whose value is a raw WindowFacts and then the result.
template <class Out>
Transforming* window_decoder() {
  return row_decoder<Out>([](const EncodedRow& row, auto emit) {
    ByteReader value(row.value);
    const auto facts = value.raw<WindowFacts>();
    emit(Out{decoded_key<decltype(Out::key)>(row.key), facts.start, facts.end,
             read_value<decltype(Out::value)>(value), facts.is_final});
  });
}

/// For rows whose key is the first member of an Out, and whose value is the others.
template <class Out>
Transforming* keyed_decoder() {
  return row_decoder<Out>([](const EncodedRow& row, auto emit) {
    Out out{};
    ByteReader key(row.key);
    ByteReader value(row.value);
    decode_key(key, out.key);
    [&]<template <class...> class List, class First, class... Others>(List<First, Others...>) {
      (decode_value(value, out.*Others::pointer), ...);
    }(Members<Out>());
    emit(std::move(out));
  });
}

template <class T, class F, class Answer = std::invoke_result_t<F&, const T&>>
class Judge final : public Implementing<Judge<T, F>, Judging<Answer>> {
 public:
  explicit Judge(F function) : function_(std::move(function)) {}

  void judge(Walk& walk, Answer* answers) override {
    do {
      answers[walk.at] = function_(walk.item<T>().value);
    } while (walk.next());
  }

 private:
  F function_;
};

template <class T, class F>
auto* judging(F function) {
  return new Judge<T, F>(std::move(function));
}

/// Unless the key is `kLast`, it is encoded so that more may follow.
template <class T, class F, bool kLast>
class KeyPicker final : public Implementing<KeyPicker<T, F, kLast>, Picking> {
 public:
  explicit KeyPicker(F key_of) : key_of_(std::move(key_of)) {}

  void describe(Schema& schema) const override { describe_type<KeyOf<F, T>>(schema); }
  void pick(Walk& walk, Pieces& out) override {
    // Any other function might return a buffer that its next call overwrites.
    constexpr bool kIsPartOfValue =
        std::is_member_object_pointer_v<F> || std::same_as<F, std::identity>;
    do {
      if constexpr (kLast && kIsPartOfValue && Text<ResultOf<F, T>>) {
        out.add_view(std::invoke(key_of_, walk.item<T>().value));
      } else {
        encode_key(std::invoke(key_of_, walk.item<T>().value), out.bytes(), kLast);
        out.end_piece();
      }
    } while (walk.next());
  }

 private:
  F key_of_;
};

template <class T, bool kLast = true, class F>
Picking* key_picker(F key_of) {
  return new KeyPicker<T, F, kLast>(std::move(key_of));
}

template <class T>
class ValuePicker final : public Implementing<ValuePicker<T>, Picking> {
 public:
  void describe(Schema& schema) const override { describe_type<T>(schema); }
  void pick(Walk& walk, Pieces& out) override {
    do {
      encode_value(walk.item<T>().value, out.bytes());
      out.end_piece();
    } while (walk.next());
  }
};

template <class T>
Picking* value_picker() {
  return new ValuePicker<T>;
}

/// A type needs a codec only if its values are shuffled.
template <bool kNeeded, class T>
Picking* value_picker_if() {
  if constexpr (kNeeded) return value_picker<T>();
  return nullptr;
}

/// Picks what `F` gives, a V or an optional one, as an optional.
template <class T, class V, class F>
class OptionalPicker final : public Implementing<OptionalPicker<T, V, F>, Picking> {
 public:
  explicit OptionalPicker(F value_of) : value_of_(std::move(value_of)) {}

  void describe(Schema& schema) const override { describe_type<std::optional<V>>(schema); }
  void pick(Walk& walk, Pieces& out) override {
    do {
      const auto& value = std::invoke(value_of_, walk.item<T>().value);
      if constexpr (!Optional<ResultOf<F, T>>) put_primitive(out.bytes(), true);
      if constexpr (std::same_as<ResultOf<F, T>, const char*> ||
                    std::same_as<ResultOf<F, T>, std::optional<const char*>>) {
        encode_value(KeyOf<F, T>(value), out.bytes());
      } else {
        encode_value(value, out.bytes());
      }
      out.end_piece();
    } while (walk.next());
  }

 private:
  F value_of_;
};

template <class T, class Route>
class Chooser final : public Implementing<Chooser<T, Route>, Choosing> {
 public:
  explicit Chooser(Route route) : route_(std::move(route)) {}

  void choose(Walk& walk, Routing first, std::size_t* targets) override {
    do {
      targets[walk.at] =
          route_(walk.item<T>().value, Routing{first.targets, first.txid, first.turn + walk.at});
    } while (walk.next());
  }

 private:
  Route route_;
};

template <class T, class F>
class Caller final : public Implementing<Caller<T, F>, Calling> {
 public:
  using Out = Owned<ResultOf<F, T>>;

  /// Each thread of the pool has its own copy of the function.
  Caller(const F& function, std::size_t threads)
      : functions_(std::make_shared<std::vector<F>>(threads, function)) {
    require_owned<Owned<T>>();
    require_owned<Out>();
  }

  ItemType output() const override { return item_type<Out>(); }
  BlockingCall* prepare(Chunk one) override {
    return new Call(functions_, one.items<T>().front().value);
  }

 private:
  using Copies = std::shared_ptr<std::vector<F>>;

  struct Call final : BlockingCall {
    Call(Copies copies, const T& value) : functions(std::move(copies)), input(value) {}
    void run(std::size_t thread) override {
      result.emplace(std::invoke((*functions)[thread], static_cast<const T&>(input)));
    }
    void give(Output& out, const Meta& meta) override {
      out.add_copying<Out>(std::move(*result), meta);
    }

    Copies functions;
    const Owned<T> input;
    std::optional<Out> result;
  };

  Copies functions_;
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

}  // namespace tine::detail
