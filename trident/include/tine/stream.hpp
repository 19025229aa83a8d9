#pragma once

#include "tine/aggregators.hpp"
#include "tine/detail/accumulators.hpp"
#include "tine/detail/edge_functions.hpp"
#include "tine/detail/value_functions.hpp"

namespace tine {

template <class T>
class Stream;
template <class T, class KeyFn>
class Grouped;
template <class K, class V>
class Table;

namespace detail {

template <class T>
Stream<T> stream_at(const PlanPoint& point) {
  if constexpr (kHasJson<T>) {
    note_as_reply(point, write_item_json<T>);
  } else {
    note_as_reply(point, nullptr);
  }
  return Access::make<Stream<T>>(point);
}

/// `function(value, emit)` gives any number of Outs for each T at `input`.
template <class Out, class T, class F>
Stream<Out> transformed(const PlanPoint& input, const Label& label, F function) {
  return stream_at<Out>(
      add_transform(input, label, new Transformer<T, Out, F>(std::move(function))));
}

// With a deduced return type, these fail at the call, before the errors that would follow from it.
template <class F, class T>
constexpr auto require_callable() {
  static_assert(std::invocable<F&, const T&>,
                "tine: this function cannot be called with this stream's values (as const T&)");
}

template <class F, class T>
constexpr auto require_many() {
  require_callable<F, T>();
  static_assert(
      std::ranges::input_range<ResultOf<F, T>> || Optional<ResultOf<F, T>>,
      "tine: flat_map's function must return a range or an optional; use map for one value");
}

template <class F, class T, class K>
constexpr auto require_key() {
  require_callable<F, T>();
  static_assert(std::same_as<KeyOf<F, T>, K>,
                "tine: the keys of the two sides must have the same type");
}

/// What `time_of` gives for a value: a Time or a Timestamp, or an optional one.
template <class F, class T>
Time event_time_of(F& time_of, const T& value) {
  using Result = ResultOf<F, T>;
  constexpr bool kIsTime = std::convertible_to<Result, std::optional<Time>>;
  static_assert(kIsTime || std::convertible_to<Result, std::optional<Timestamp>>,
                "tine: event_time's function must return a tine::Time");
  const std::optional<std::conditional_t<kIsTime, Time, Timestamp>> time =
      std::invoke(time_of, value);
  if (!time) throw_error("it has no event time");
  return std::chrono::floor<Duration>(*time);
}

}  // namespace detail

/// A stream of values of type T. It is a handle, to be used only while the job is built. Using one
/// twice gives each branch every value.
///
/// A function may be anything that std::invoke takes, such as a member pointer. Each thread has its
/// own copy, and it runs again on the records of a batch that replays.
template <class T>
class Stream {
  using Here = detail::Here;

 public:
  using Value = T;

  // One value at a time.

  template <class F>
  auto map(F function, Here here = {}) const {
    detail::require_callable<F, T>();
    static_assert(!std::is_void_v<detail::ResultOf<F, T>>,
                  "tine: map's function must return a value; use peek for a side effect");
    return detail::transformed<detail::ResultOf<F, T>, T>(
        point_, {"map", here},
        [function](const T& value, auto emit) mutable { emit(std::invoke(function, value)); });
  }

  template <class F>
  auto filter(F keeps, Here here = {}) const {
    detail::require_callable<F, T>();
    static_assert(std::is_constructible_v<bool, detail::ResultOf<F, T>>,
                  "tine: filter's function must return a bool");
    constexpr bool kFlat =
        std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t);
    const auto judge = [keeps](const T& value) mutable {
      return static_cast<bool>(std::invoke(keeps, value));
    };
    return detail::stream_at<T>(
        detail::add_filter(point_, {"filter", here}, detail::judging<T>(judge), kFlat));
  }

  /// `function` returns a range or an optional. Its elements may be views into the value.
  template <class F>
  auto flat_map(F function, Here here = {}) const {
    detail::require_many<F, T>();
    using Many = detail::Flattening<detail::ResultOf<F, T>>;
    return detail::transformed<typename Many::Element, T>(
        point_, {"flat_map", here}, [function](const T& value, auto emit) mutable {
          Many::visit(std::invoke(function, value), emit);
        });
  }

  /// Like `flat_map`, but pairs each result with the value that it came from.
  template <class F>
  auto each(F function, Here here = {}) const {
    detail::require_many<F, T>();
    using Many = detail::Flattening<detail::ResultOf<F, T>>;
    using Out = std::pair<T, typename Many::Element>;
    return detail::transformed<Out, T>(
        point_, {"each", here}, [function](const T& value, auto emit) mutable {
          Many::visit(std::invoke(function, value), [&](auto&& added) {
            emit(Out(value, std::forward<decltype(added)>(added)));
          });
        });
  }

  template <class F>
  Stream peek(F observe, Here here = {}) const {
    detail::require_callable<F, T>();
    const auto judge = [observe](const T& value) mutable {
      std::invoke(observe, value);
      return true;
    };
    return detail::stream_at<T>(
        detail::add_peek(point_, {"peek", here}, detail::judging<T>(judge)));
  }

  /// A tuple of the given members, in the given order.
  template <class... Members>
  auto project(Members... members) const {
    (detail::require_callable<Members, T>(), ...);
    using Out = std::tuple<detail::ResultOf<Members, T>...>;
    return detail::transformed<Out, T>(
        point_, {"project"},
        [members...](const T& value, auto emit) { emit(Out(std::invoke(members, value)...)); });
  }

  /// Like `map`, for a function that waits on the network. It runs on threads of its own, and the
  /// results keep their order.
  template <class F>
  auto async_map(F function, AsyncOptions options = {}, Here here = {}) const {
    detail::require_callable<F, T>();
    using Caller = detail::Caller<T, F>;
    const detail::Label label{"async_map", here};
    detail::check_async(label, options);
    return detail::stream_at<typename Caller::Out>(
        detail::add_async(point_, label, new Caller(function, options.in_flight), options));
  }

  /// Gives each value its event time. Call it once for a source, before any shuffle or merge.
  template <class F>
  auto event_time(F time_of, EventTimeOptions options = {}, Here here = {}) const {
    detail::require_callable<F, T>();
    const auto judge = [time_of](const T& value) mutable {
      return detail::event_time_of(time_of, value);
    };
    return detail::stream_at<T>(
        detail::add_event_time(point_, {"event_time", here}, detail::judging<T>(judge), options));
  }

  template <class... Others>
  auto merge(const Others&... others) const {
    static_assert((std::derived_from<Others, Stream> && ...),
                  "tine: merged streams must have the same type; map them to one first");
    return detail::stream_at<T>(detail::add_merge({point_, detail::Access::point(others)...}));
  }

  // Moving values between threads. A thread's share of a batch is what Trident calls a partition.

  Stream shuffle(Here here = {}) const {
    return route({"shuffle", here},
                 [](const T&, detail::Routing to) { return to.turn % to.targets; });
  }

  template <class F>
  Stream partition_by(F key_of, Here here = {}) const {
    detail::require_callable<F, T>();
    return route({"partition_by", here}, [key_of](const T& value, detail::Routing to) mutable {
      return detail::stable_hash(detail::encoded_key(std::invoke(key_of, value))) % to.targets;
    });
  }

  /// Everything to the first thread.
  Stream global(Here here = {}) const {
    return route({"global", here}, [](const T&, detail::Routing) { return std::size_t{0}; });
  }

  /// Each batch to one thread, which changes from batch to batch.
  Stream batch_global(Here here = {}) const {
    return route({"batch_global", here},
                 [](const T&, detail::Routing to) { return to.txid % to.targets; });
  }

  Stream broadcast(Here here = {}) const {
    return route({"broadcast", here},
                 [](const T&, detail::Routing) { return detail::kEveryTarget; });
  }

  /// `choose(value, threads)` returns a number below `threads`.
  template <class F>
  Stream partition(F choose, Here here = {}) const {
    static_assert(std::is_invocable_r_v<std::size_t, F&, const T&, std::size_t>,
                  "tine: partition's function takes a value and a count, and returns an index");
    return route({"partition", here}, [choose](const T& value, detail::Routing to) mutable {
      const auto target = static_cast<std::size_t>(choose(value, to.targets));
      if (target >= to.targets) throw Error("it chose a thread that does not exist");
      return target;
    });
  }

  /// Runs the operators since the last source or repartitioning on at most this many threads.
  /// Keyed operators use every thread.
  Stream parallelism_hint(std::size_t threads) const {
    point_.limit_parallelism(threads);
    return *this;
  }

  // Within one batch. The results have no event time.

  /// One result for each batch, even an empty one, unless the aggregator has none for no input.
  template <class A>
  auto aggregate(A aggregator, Here here = {}) const {
    return whole().aggregate(std::move(aggregator), here);
  }

  /// The same for each thread's share.
  template <class A>
  auto partition_aggregate(A aggregator, Here here = {}) const {
    return whole().partition_aggregate(std::move(aggregator), here);
  }

  /// Of each thread's share, as in Trident. For the whole batch, `aggregate(tine::min_by(score))`.
  template <class F>
  auto min_by(F score, Here here = {}) const {
    return partition_aggregate(tine::min_by(std::move(score)), here);
  }

  template <class F>
  auto max_by(F score, Here here = {}) const {
    return partition_aggregate(tine::max_by(std::move(score)), here);
  }

  /// The first `size` values of each batch, in order of event time or else of origin.
  auto first_n(std::size_t size, Here here = {}) const {
    return first_n(
        size, [](const T&) { return 0; }, here);
  }

  /// Those with the least scores, least first. For the highest, `aggregate(tine::top_n(...))`.
  template <std::invocable<const T&> F>
  auto first_n(std::size_t size, F score, Here here = {}) const {
    return aggregate(tine::bottom_n(size, std::move(score)), here).flat_map(std::identity(), here);
  }

  auto distinct(Here here = {}) const {
    return group_by(std::identity())
        .aggregate(tine::count(), here)
        .map([](const auto& counted) { return counted.key; }, here);
  }

  /// Calls `reduce` with a vector of values from each stream, for each thread's share. It returns a
  /// range or an optional.
  template <class F, class... Others>
  auto multi_reduce(F reduce, const Stream<Others>&... others) const {
    return whole().multi_reduce(std::move(reduce), others.group_by(detail::NoKey())...);
  }

  // Across batches.

  /// With no function, each value is its own key.
  template <class F = std::identity>
  auto group_by(F key_of = {}) const {
    detail::require_callable<F, T>();
    return detail::Access::make<Grouped<T, F>>(point_, std::move(key_of));
  }

  /// A table of one row, which needs no key.
  template <class A>
  auto persistent_aggregate(const std::string& name, A aggregator, TableOptions options = {},
                            Here here = {}) const {
    return whole().persistent_aggregate(name, std::move(aggregator), options, here);
  }

  /// Windows over the whole stream. Their key is std::monostate.
  template <class Windows>
  auto window(Windows windows) const {
    return whole().window(windows);
  }

  /// For whole records: the latest value of each key. A tombstone deletes it.
  auto to_table(const std::string& name, TableOptions options = {}, Here here = {}) const {
    static_assert(detail::kIsA<T, Record>,
                  "tine: only a stream of tine::Record has keys; use group_by(key).to_table(name)");
    const auto key_of = [](const T& record) -> const std::string& {
      if (!record.key) throw Error("a table's record must have a key");
      return *record.key;
    };
    return group_by(key_of).to_table(name, &T::value, options, here);
  }

  /// Pairs each value with the table's row, after this batch's writes to it. The value waits for
  /// every row that was in the table's sources before it was in its own.
  template <class K, class V, class F = std::identity>
  auto state_query(const Table<K, V>& table, F key_of = {}, Here here = {}) const {
    detail::require_key<F, T, K>();
    return detail::stream_at<Found<T, V>>(detail::add_lookup(
        {point_, detail::key_picker<T>(std::move(key_of)), detail::value_picker<T>()},
        {"state_query", here}, detail::Access::table(table), detail::value_decoder<Found<T, V>>()));
  }

  /// A stream-table join. Without a row, an inner join drops the value and a left join keeps it.
  template <Join kJoin = Join::inner, class K, class V, class F = std::identity>
  auto join(const Table<K, V>& table, F key_of = {}, Here here = {}) const {
    static_assert(!detail::keeps_right(kJoin), "tine: a stream-table join is inner or left");
    using Out = detail::JoinResult<kJoin, K, T, V>;
    return detail::transformed<Out, Found<T, V>>(
        detail::Access::point(state_query(table, key_of, here)), {"join", here},
        [key_of](const Found<T, V>& found, auto emit) mutable {
          if constexpr (kJoin == Join::left) {
            emit(Out{K(std::invoke(key_of, found.input)), found.input, found.value});
          } else if (found.value) {
            emit(Out{K(std::invoke(key_of, found.input)), found.input, *found.value});
          }
        });
  }

  /// Pairs each value with every row of the table or, given a function, with the rows whose
  /// `shard_fields` are what it returns.
  template <class K, class V, class F = detail::NoKey>
  auto state_scan(const Table<K, V>& table, F prefix_of = {}, Here here = {}) const {
    detail::require_callable<F, T>();
    using Out = std::pair<T, Entry<K, V>>;
    const auto decode = [](const detail::EncodedRow& row, auto emit) {
      detail::ByteReader in(row.value);
      emit(Out{detail::read_value<T>(in),
               Entry<K, V>{detail::decoded_key<K>(row.key), detail::read_value<V>(in)}});
    };
    detail::Picking* prefix = nullptr;
    if constexpr (!std::same_as<F, detail::NoKey>)
      prefix = detail::key_picker<T, false>(std::move(prefix_of));
    return detail::stream_at<Out>(
        detail::add_scan({point_, prefix, detail::value_picker<T>()}, {"state_scan", here},
                         detail::Access::table(table), detail::row_decoder<Out>(decode)));
  }

  /// Sends the values to the sink that `--sink NAME=ADDRESS` binds. A tine::Record also gives its
  /// key, headers and timestamp, or a tombstone. `key_of` gives a key: a string as it is, anything
  /// else as JSON.
  template <class Format, class F = detail::NoKey>
  void sink(const std::string& name, Format format, F key_of = {}, Here here = {}) const {
    sink(name, std::move(format), std::move(key_of), detail::NoKey(), here);
  }

  /// The same, to the topic that `topic_of` returns. A Kafka address states a pattern for those.
  template <class Format, class F, std::invocable<const T&> TopicFn>
  void sink(const std::string& name, Format format, F key_of, TopicFn topic_of,
            Here here = {}) const {
    using Payload = typename detail::Payload<T>::type;
    using Bound = decltype(detail::format_for<Payload>(format));
    static_assert(SinkFormat<Bound, Payload>,
                  "tine: this format cannot write this stream's values; try tine::json()");
    detail::require_callable<F, T>();
    detail::add_sink(point_, {"sink", here, name},
                     new detail::FormatEncoder<T, Bound, F, TopicFn>(
                         detail::format_for<Payload>(std::move(format)), std::move(key_of),
                         std::move(topic_of)));
  }

 protected:
  explicit Stream(const detail::PlanPoint& point) : point_(point) {}

 private:
  friend detail::Access;

  auto whole() const { return group_by(detail::NoKey()); }

  template <class Route>
  Stream route(const detail::Label& label, Route route) const {
    return detail::stream_at<T>(detail::add_repartition(
        {point_, nullptr, detail::value_picker<T>()}, label,
        new detail::Chooser<T, Route>(std::move(route)), detail::value_decoder<T>()));
  }

  detail::PlanPoint point_;
};

}  // namespace tine
