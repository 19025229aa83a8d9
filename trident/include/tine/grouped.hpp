#pragma once

#include "tine/detail/map_sink.hpp"
#include "tine/detail/processor_functions.hpp"
#include "tine/stream.hpp"

namespace tine {

template <class K, class V>
class Mirror;

namespace detail {

/// Emits the cross product of one key's sides, and what the kind of join keeps of a lone side.
template <Join kJoin, class K, class L, class R, class Emit>
void join_sides(const K& key, const std::vector<L>& lefts, const std::vector<R>& rights,
                Emit emit) {
  using Out = JoinResult<kJoin, K, L, R>;
  for (const L& left : lefts) {
    for (const R& right : rights) emit(Out{key, left, right});
    if constexpr (keeps_left(kJoin)) {
      if (rights.empty()) emit(Out{key, left, std::nullopt});
    }
  }
  if constexpr (keeps_right(kJoin)) {
    if (!lefts.empty()) return;
    for (const R& right : rights) emit(Out{key, std::nullopt, right});
  }
}

}  // namespace detail

/// An operator's results, with the records that came too late for it.
template <class Result, class T>
class TimedResults : public Stream<Result> {
 public:
  Stream<T> late() const { return detail::stream_at<T>(late_); }

 private:
  friend detail::Access;
  explicit TimedResults(const detail::PlanPoint& point) : TimedResults(point, point) {}
  /// `judge` is the operator that finds them late.
  TimedResults(const detail::PlanPoint& point, const detail::PlanPoint& judge)
      : Stream<Result>(point), late_(judge.output(1)) {}

  detail::PlanPoint late_;
};

template <class Result, class L, class R>
class IntervalResults : public Stream<Result> {
 public:
  Stream<L> late_left() const {
    return detail::stream_at<L>(detail::Access::point(*this).output(1));
  }
  Stream<R> late_right() const {
    return detail::stream_at<R>(detail::Access::point(*this).output(2));
  }

 private:
  friend detail::Access;
  explicit IntervalResults(const detail::PlanPoint& point) : Stream<Result>(point) {}
};

template <class P, class T>
class ProcessorResults : public Stream<typename P::Output> {
 public:
  Stream<T> late() const { return detail::stream_at<T>(detail::Access::point(*this).output(1)); }

  template <class Side>
  Stream<Side> side() const {
    return detail::stream_at<Side>(detail::Access::point(*this).output(
        detail::kFirstSideOutput + detail::side_index<P, Side>()));
  }

 private:
  friend detail::Access;
  explicit ProcessorResults(const detail::PlanPoint& point) : Stream<typename P::Output>(point) {}
};

template <class T, class KeyFn, class Windows>
class WindowedGroups {
 public:
  /// Time and session windows give a Windowed for each key and window that has values. Count
  /// windows give an Entry. Open windows are the state `name`.
  ///
  /// An aggregator with no `merge` has its window's values kept, and folded in event-time order.
  template <class A>
  auto aggregate(const std::string& name, A given, detail::Here here = {}) const {
    auto merging = detail::with_merge<T>(detail::bound_to<T>(given));
    using K = detail::KeyOf<KeyFn, T>;
    using V = detail::AggregateOf<decltype(merging)>;
    // Only windows of time combine values before they are shuffled.
    constexpr bool kShufflesValues = !kHasFixedBounds;
    const detail::Own<detail::Accumulators> aggregator(
        new detail::StoredAccumulators<T, decltype(merging), kShufflesValues>(std::move(merging)));
    const detail::KeyedInput input{point_, detail::key_picker<T>(key_of_),
                                   detail::value_picker_if<kShufflesValues, T>()};
    const detail::Label label{"window", here, name};
    using Out = Windowed<K, V>;
    if constexpr (std::same_as<Windows, CountWindows>) {
      return detail::stream_at<Entry<K, V>>(detail::add_windows(
          input, label, aggregator, windows_, detail::keyed_decoder<Entry<K, V>>()));
    } else if constexpr (kShufflesValues) {
      return detail::Access::make<TimedResults<Out, T>>(
          detail::add_windows(input, label, aggregator, windows_, detail::window_decoder<Out>(),
                              detail::value_decoder<T>()));
    } else {
      return detail::Access::make<TimedResults<Out, T>>(
          detail::add_windows(input, label, aggregator, windows_, detail::window_decoder<Out>()));
    }
  }

  /// One Windowed for each window, whose value has the `size` keys with the largest aggregates,
  /// largest first. Of equals, the least key comes first. It adds the state `name`.top.
  template <class A>
  auto top_keys(const std::string& name, std::size_t size, A given, detail::Here here = {}) const {
    static_assert(kHasFixedBounds, "tine: top_keys needs windows that all keys share");
    detail::require(!windows_.options.updating && !windows_.options.processing_time,
                    {"top_keys", here, name}, "it ranks only final windows of event time");
    const auto by_key = aggregate(name, std::move(given), here);
    using One = typename decltype(by_key)::Value;
    using Top = detail::TopKeys<decltype(One::key), decltype(One::value)>;
    using Out = Windowed<std::monostate, typename Top::State>;
    // Each result has the time of its window's last millisecond.
    const auto ranked =
        by_key.group_by([](const One& one) { return std::pair(one.start, one.is_final); })
            .window(tumbling(Duration(1)))
            .aggregate(name + ".top", Top{size}, here)
            .map(
                [](const auto& top) {
                  return Out{{}, top.key.first, top.end, top.value, top.key.second && top.is_final};
                },
                here);
    return detail::Access::make<TimedResults<Out, T>>(detail::Access::point(ranked),
                                                      detail::Access::point(by_key));
  }

 private:
  static constexpr bool kHasFixedBounds =
      std::same_as<Windows, TimeWindows> || std::same_as<Windows, CalendarWindows>;

  friend detail::Access;
  WindowedGroups(const detail::PlanPoint& point, KeyFn key_of, Windows windows)
      : point_(point), key_of_(std::move(key_of)), windows_(windows) {}

  detail::PlanPoint point_;
  KeyFn key_of_;
  Windows windows_;
};

/// A stream and a key. Values move to their key's thread only when an operator needs them to.
template <class T, class KeyFn>
class Grouped {
  using Here = detail::Here;

 public:
  using Key = detail::KeyOf<KeyFn, T>;

  // Within one batch. The results have no event time.

  /// An Entry for each key of the batch.
  template <class A>
  auto aggregate(A aggregator, Here here = {}) const {
    return aggregate_batch({"aggregate", here}, std::move(aggregator), true);
  }

  /// The same for each thread's share, with no shuffle.
  template <class A>
  auto partition_aggregate(A aggregator, Here here = {}) const {
    return aggregate_batch({"partition_aggregate", here}, std::move(aggregator), false);
  }

  /// A Joined for each pair of values with one key in one batch.
  template <Join kJoin = Join::inner, class R, class RightKey>
  auto batch_join(const Grouped<R, RightKey>& right, Here here = {}) const {
    const detail::Label label{"batch_join", here};
    return detail::transformed<detail::JoinResult<kJoin, Key, T, R>, Cogrouped<R>>(
        cogroup(label, right), label, [](const auto& group, auto emit) {
          detail::join_sides<kJoin>(group.key, std::get<0>(group.value), std::get<1>(group.value),
                                    emit);
        });
  }

  /// Calls `reduce` with each key of the batch and a vector of its values from each stream. It
  /// returns a range or an optional.
  template <class F, class... Others, class... OtherKeys>
  auto multi_reduce(F reduce, const Grouped<Others, OtherKeys>&... others) const {
    const auto of_group = [reduce](const auto& group) mutable {
      if constexpr (kUngrouped) {
        return std::apply(reduce, group.value);
      } else {
        return std::apply([&](const auto&... sides) { return reduce(group.key, sides...); },
                          group.value);
      }
    };
    using Group = Cogrouped<Others...>;
    using Many =
        detail::Flattening<detail::ResultOf<std::remove_const_t<decltype(of_group)>, Group>>;
    return detail::transformed<typename Many::Element, Group>(
        cogroup({"multi_reduce"}, others...), {"multi_reduce"},
        [call = of_group](const Group& group, auto emit) mutable {
          Many::visit(call(group), emit);
        });
  }

  // Across batches. `name` names the state, for queries and for later versions of the job.

  template <class A>
  auto persistent_aggregate(const std::string& name, A aggregator, TableOptions options = {},
                            Here here = {}) const {
    using Bound = detail::Bound<A, T>;
    using V = detail::AggregateOf<Bound>;
    constexpr bool kShufflesValues = !detail::Mergeable<Bound>;
    detail::require_owned<V>();
    return detail::Access::make<Table<Key, V>>(detail::add_table(
        input<kShufflesValues>(), {"persistent_aggregate", here, name},
        new detail::StoredAccumulators<T, Bound, kShufflesValues>(detail::bound_to<T>(aggregator)),
        options));
  }

  /// The latest value of each key. If `value_of` returns an optional, an empty one deletes the row.
  template <class F = std::identity>
  auto to_table(const std::string& name, F value_of = {}, TableOptions options = {},
                Here here = {}) const {
    detail::require_callable<F, T>();
    using V = typename detail::Unwrapped<detail::KeyOf<F, T>>::type;
    detail::require_owned<V>();
    return detail::Access::make<Table<Key, V>>(
        detail::add_latest_table({point_, detail::key_picker<T>(key_of_),
                                  new detail::OptionalPicker<T, V, F>(std::move(value_of))},
                                 {"to_table", here, name}, options));
  }

  template <class K, class V>
  auto state_query(const Table<K, V>& table, Here here = {}) const {
    return detail::Access::make<Stream<T>>(point_).state_query(table, key_of_, here);
  }

  /// Like `persistent_aggregate`, into a store of your own, which holds the aggregator's State.
  template <class A, class M>
  void partition_persist(const std::string& name, A given, M map, Here here = {}) const {
    auto aggregator = detail::bound_to<T>(given);
    using Bound = decltype(aggregator);
    static_assert(detail::Mergeable<Bound>,
                  "tine: partition_persist needs an aggregator with merge");
    static_assert(
        BackingMap<M, Key, typename Bound::State>,
        "tine: partition_persist needs a tine::BackingMap of this key and aggregator state");
    detail::refuse_in_function(point_, "partition_persist");
    aggregate_batch({"partition_persist", here, name}, detail::Partial<Bound>{aggregator}, true)
        .sink(name, detail::PartialFormat<Key, Bound>(aggregator), detail::NoKey(), here);
    detail::bind_last_sink(*point_.plan, [aggregator, map](const SinkOptions& options) {
      return std::make_unique<detail::MapSink<Key, Bound, M>>(aggregator, map, options);
    });
  }

  template <class Windows>
  auto window(Windows windows) const {
    static_assert(std::same_as<Windows, TimeWindows> || std::same_as<Windows, SessionWindows> ||
                      std::same_as<Windows, CalendarWindows> || std::same_as<Windows, CountWindows>,
                  "tine: window takes tine::tumbling, sliding, daily, weekly, monthly, session, "
                  "tumbling_count or sliding_count");
    return detail::Access::make<WindowedGroups<T, KeyFn, Windows>>(point_, key_of_, windows);
  }

  /// A Joined for each pair of values with one key whose event times are close enough. An outer
  /// join gives a value that had no match once the watermark rules one out.
  template <Join kJoin = Join::inner, class R, class RightKey>
  auto interval_join(const std::string& name, const Grouped<R, RightKey>& right,
                     IntervalOptions options, Here here = {}) const {
    detail::require_key<RightKey, R, Key>();
    using Out = detail::JoinResult<kJoin, Key, detail::Owned<T>, detail::Owned<R>>;
    detail::require_owned<Out>();
    return detail::Access::make<IntervalResults<Out, T, R>>(detail::add_interval_join(
        input<true>(), right.template input<true>(), {"interval_join", here, name}, kJoin, options,
        detail::keyed_decoder<Out>()));
  }

  /// A Joined for each value and the last of `versions` that has its key and no later time.
  template <Join kJoin = Join::inner, class R, class RightKey>
  auto as_of_join(const std::string& name, const Grouped<R, RightKey>& versions,
                  WaitOptions options = {}, Here here = {}) const {
    detail::require_key<RightKey, R, Key>();
    using V = typename detail::Unwrapped<detail::Owned<R>>::type;
    return join_versions<kJoin, V>({versions.point_, detail::key_picker<R>(versions.key_of_),
                                    new detail::OptionalPicker<R, V, std::identity>({})},
                                   {"as_of_join", here, name}, options);
  }

  /// The same with the row that the database had at the value's time.
  template <Join kJoin = Join::inner, class K, class V>
  auto as_of_join(const std::string& name, const Mirror<K, V>& mirror, WaitOptions options = {},
                  Here here = {}) const {
    detail::require_key<KeyFn, T, K>();
    return join_versions<kJoin, V>(mirror.points_.versions, {"as_of_join", here, name}, options);
  }

  template <Join kJoin = Join::inner, class K, class V>
  void as_of_join(const std::string& /*name*/, const Table<K, V>& /*table*/,
                  WaitOptions /*options*/ = {}) const {
    static_assert(detail::kNever<K>,
                  "tine: a table keeps no times; give as_of_join a mirror, or the stream of "
                  "versions with group_by(key)");
  }

  /// Drops each value that comes less than `within` after one of its key that was kept. It goes by
  /// event time if the stream has it, and else by the wall clock.
  auto deduplicate(const std::string& name, Duration within, WaitOptions options = {},
                   Here here = {}) const {
    return detail::Access::make<TimedResults<T, T>>(detail::add_deduplication(
        input<true>(), {"deduplicate", here, name}, within, options, detail::value_decoder<T>()));
  }

  /// Keeps a P for each key; see processor.hpp.
  template <class P>
  auto process(const std::string& name, ProcessOptions options = {}, P prototype = {},
               Here here = {}) const {
    static_assert(detail::Described<P>, "tine: a processor needs BOOST_DESCRIBE_STRUCT");
    static_assert(
        requires {
          typename P::Key;
          typename P::Output;
        }, "tine: a processor needs the member types Key and Output");
    static_assert(std::same_as<typename P::Key, Key>,
                  "tine: the processor's Key is not the type that the stream is grouped by");
    static_assert(
        requires(P user, const T& value, Scope<P>& scope) { user.on_record(value, scope); },
        "tine: a processor needs on_record(const T&, tine::Scope<P>&) for this stream's T");
    return detail::Access::make<ProcessorResults<P, T>>(
        detail::add_processor(input<true>(), {"process", here, name},
                              new detail::Processor<T, P>(std::move(prototype)), options));
  }

 private:
  friend detail::Access;
  template <class, class>
  friend class Grouped;

  static constexpr bool kUngrouped = std::same_as<KeyFn, detail::NoKey>;

  Grouped(const detail::PlanPoint& point, KeyFn key_of)
      : point_(point), key_of_(std::move(key_of)) {}

  template <class... Others>
  using Cogrouped = Entry<Key, std::tuple<std::vector<T>, std::vector<Others>...>>;

  template <bool kShufflesValues>
  detail::KeyedInput input() const {
    return {point_, detail::key_picker<T>(key_of_), detail::value_picker_if<kShufflesValues, T>()};
  }

  template <Join kJoin, class V>
  auto join_versions(const detail::KeyedInput& versions, const detail::Label& label,
                     const WaitOptions& options) const {
    static_assert(!detail::keeps_right(kJoin), "tine: an as-of join is inner or left");
    using Out = detail::JoinResult<kJoin, Key, detail::Owned<T>, V>;
    detail::require_owned<Out>();
    return detail::Access::make<TimedResults<Out, T>>(
        detail::add_as_of_join(input<true>(), versions, label, kJoin, options,
                               detail::keyed_decoder<Out>(), detail::value_decoder<T>()));
  }

  template <class A>
  auto aggregate_batch(const detail::Label& label, A given, bool shuffles) const {
    using Bound = detail::Bound<A, T>;
    using States = detail::BatchAccumulators<T, Bound, Key, !kUngrouped>;
    return detail::stream_at<typename States::Out>(
        detail::add_batch_aggregate(input<!detail::Mergeable<Bound>>(), label,
                                    new States(detail::bound_to<T>(given)), shuffles, !kUngrouped));
  }

  template <class... Others, class... OtherKeys>
  detail::PlanPoint cogroup(const detail::Label& label,
                            const Grouped<Others, OtherKeys>&... others) const {
    (detail::require_key<OtherKeys, Others, Key>(), ...);
    return detail::add_cogroup({input<true>(), others.template input<true>()...}, label,
                               !kUngrouped, detail::keyed_decoder<Cogrouped<Others...>>());
  }

  detail::PlanPoint point_;
  KeyFn key_of_;
};

}  // namespace tine
