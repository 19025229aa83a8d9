#pragma once

#include "tine/detail/interval_join.hpp"
#include "tine/detail/map_sink.hpp"
#include "tine/detail/processor_operator.hpp"
#include "tine/detail/window_operators.hpp"
#include "tine/stream.hpp"

namespace tine {

/// The results of windows, with the records that came too late for all of theirs.
template <class Result, class T>
class WindowResults : public Stream<Result> {
 public:
  Stream<T> late() const { return detail::stream_at<T>(detail::Access::point(*this).output(1)); }

 private:
  friend detail::Access;
  explicit WindowResults(const detail::PlanPoint& point) : Stream<Result>(point) {}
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
    auto aggregator = detail::with_merge<T>(detail::bound_to<T>(given));
    using Merging = decltype(aggregator);
    using Panes = detail::Panes<Merging>;
    constexpr bool kCounted = std::same_as<Windows, CountWindows>;
    using Op = std::conditional_t<kCounted, detail::CountedWindows<T, KeyFn, Merging>,
                                  std::conditional_t<std::same_as<Windows, TimeWindows>,
                                                     detail::SlidingWindows<T, KeyFn, Merging>,
                                                     detail::Sessions<T, KeyFn, Merging>>>;

    const std::string label = here("window", name);
    detail::PlanState state = detail::aggregate_state(
        {name, "window",
         detail::name_of(aggregator) + " in " + define_windows(point_, label, windows_),
         detail::schema_of<detail::KeyOf<KeyFn, T>>(), Panes::shown(), Panes::hidden()},
        aggregator);
    state.spec.window = detail::shape_of(windows_);
    if constexpr (kCounted) state.spec.hidden = Op::hidden();
    if constexpr (std::same_as<Windows, TimeWindows>) {
      state.present = std::bind_front(&Op::present, aggregator, windows_);
    }
    const std::size_t index = point_.add_state(std::move(state));
    if constexpr (std::same_as<Windows, SessionWindows>) {
      detail::add_agenda_state(point_, name + "/(behind)",
                               detail::schema_of<detail::KeyOf<KeyFn, T>>(),
                               detail::schema_of<T>());
    }
    const detail::PlanPoint results =
        point_.then({.name = label,
                     .make = detail::maker<Op>(key_of_, aggregator, index, windows_),
                     .shuffles = true});
    if constexpr (kCounted) {
      return detail::stream_at<typename Op::Out>(results);
    } else {
      results.node().state = index;
      results.node().drops_late = windows_.options.drop_late;
      results.node().holds_back = windows_.options.grace;
      if (windows_.options.processing_time) results.node().timed = false;
      return detail::Access::make<WindowResults<typename Op::Out, T>>(results);
    }
  }

 private:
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
    return aggregate_batch(here("aggregate"), std::move(aggregator), true);
  }

  /// The same for each thread's share, with no shuffle.
  template <class A>
  auto partition_aggregate(A aggregator, Here here = {}) const {
    return aggregate_batch(here("partition_aggregate"), std::move(aggregator), false);
  }

  /// A Joined for each pair of values with one key in one batch.
  template <Join kJoin = Join::inner, class R, class RightKey>
  auto batch_join(const Grouped<R, RightKey>& right, Here here = {}) const {
    const std::string name = here("batch_join");
    return detail::transformed<detail::JoinResult<kJoin, Key, T, R>>(
        cogroup(name, right), name, [](const auto& group, auto emit) {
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
    const auto groups = cogroup("multi_reduce", others...);
    using Group = typename decltype(groups)::Value;
    using Many =
        detail::Flattening<detail::ResultOf<std::remove_const_t<decltype(of_group)>, Group>>;
    return detail::transformed<typename Many::Element>(
        groups, "multi_reduce", [call = of_group](const Group& group, auto emit) mutable {
          Many::visit(call(group), emit);
        });
  }

  // Across batches. `name` names the state, for queries and for later versions of the job.

  template <class A>
  auto persistent_aggregate(const std::string& name, A aggregator, TableOptions options = {},
                            Here here = {}) const {
    return write_table(name, here("persistent_aggregate", name), detail::bound_to<T>(aggregator),
                       options);
  }

  /// The latest value of each key. If `value_of` returns an optional, an empty one deletes the row.
  template <class F = std::identity>
  auto to_table(const std::string& name, F value_of = {}, TableOptions options = {},
                Here here = {}) const {
    detail::require_callable<F, T>();
    return write_table(name, here("to_table", name), detail::Latest<T, F>{std::move(value_of)},
                       options);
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
    point_.plan->refuse_in_function(point_.outlet, "partition_persist");
    aggregate_batch(here("partition_persist", name), detail::Partial<Bound>{aggregator}, true)
        .sink(name, detail::PartialFormat<Key, Bound>(aggregator), {}, here);
    point_.plan->sinks.back().factory = [aggregator, map](const SinkOptions& options) {
      return std::make_unique<detail::MapSink<Key, Bound, M>>(aggregator, map, options);
    };
  }

  template <class Windows>
  auto window(Windows windows) const {
    static_assert(
        std::same_as<Windows, TimeWindows> || std::same_as<Windows, SessionWindows> ||
            std::same_as<Windows, CountWindows>,
        "tine: window takes tine::tumbling, sliding, session, tumbling_count or sliding_count");
    return detail::Access::make<WindowedGroups<T, KeyFn, Windows>>(point_, key_of_, windows);
  }

  /// A Joined for each pair of values with one key whose event times are close enough. An outer
  /// join gives a value that had no match once the watermark rules one out.
  template <Join kJoin = Join::inner, class R, class RightKey>
  auto interval_join(const std::string& name, const Grouped<R, RightKey>& right,
                     IntervalOptions options, Here here = {}) const {
    detail::require_key<RightKey, R, Key>();
    using Op = detail::IntervalJoin<kJoin, T, KeyFn, R, RightKey>;
    const std::string label = here("interval_join", name);
    const std::size_t state =
        detail::add_interval_state(point_, right.point_, label,
                                   {.name = name,
                                    .key = detail::schema_of<Key>(),
                                    .hidden = detail::schema_of<std::pair<T, R>>()},
                                   kJoin, options);
    return detail::Access::make<IntervalResults<typename Op::Out, T, R>>(point_.then(
        {.name = label,
         .inputs = {right.point_.outlet},
         .make = detail::maker<Op>(key_of_, right.key_of_, state, options),
         .shuffles = true,
         .state = state,
         .drops_late = options.drop_late,
         .holds_back = options.grace + std::max({options.to, -options.from, Duration(0)})}));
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
    const std::string label = here("process", name);
    const std::size_t state =
        detail::add_processor_states<P, T>(point_, name, label, options, prototype);
    return detail::Access::make<ProcessorResults<P, T>>(
        point_.then({.name = label,
                     .make = detail::maker<detail::Processing<T, KeyFn, P>>(
                         key_of_, std::move(prototype), state, options),
                     .shuffles = true,
                     .state = state,
                     .drops_late = options.drop_late,
                     .holds_back = options.grace}));
  }

 private:
  friend detail::Access;
  template <class, class>
  friend class Grouped;

  static constexpr bool kUngrouped = std::same_as<KeyFn, detail::NoKey>;

  Grouped(const detail::PlanPoint& point, KeyFn key_of)
      : point_(point), key_of_(std::move(key_of)) {}

  template <class A>
  auto aggregate_batch(std::string name, A given, bool shuffles) const {
    using Op = detail::BatchAggregate<T, KeyFn, detail::Bound<A, T>>;
    const detail::PlanPoint results =
        point_.then({.name = std::move(name),
                     .make = detail::maker<Op>(key_of_, detail::bound_to<T>(given)),
                     .shuffles = shuffles});
    results.node().timed = false;
    results.node().summarises = true;
    return detail::stream_at<typename Op::Out>(results);
  }

  template <class... Others, class... OtherKeys>
  auto cogroup(std::string name, const Grouped<Others, OtherKeys>&... others) const {
    (detail::require_key<OtherKeys, Others, Key>(), ...);
    using Own = detail::KeyedInput<T, KeyFn>;
    using Op = detail::Cogroup<Key, Own, detail::KeyedInput<Others, OtherKeys>...>;
    const detail::PlanPoint groups = point_.then(
        {.name = std::move(name),
         .inputs = {others.point_.outlet...},
         .make = detail::maker<Op>(kUngrouped, Own{key_of_},
                                   detail::KeyedInput<Others, OtherKeys>{others.key_of_}...),
         .shuffles = true});
    groups.node().timed = false;
    return detail::Access::make<Stream<typename Op::Out>>(groups);
  }

  template <class A>
  auto write_table(const std::string& name, const std::string& label, A aggregator,
                   const TableOptions& options) const {
    using V = detail::AggregateOf<A>;
    const std::size_t state = detail::add_table_state(
        point_, label,
        detail::aggregate_state({name, "table", detail::name_of(aggregator),
                                 detail::schema_of<Key>(), detail::schema_of<V>(),
                                 detail::schema_of<typename detail::StoredAggregate<A>::Hidden>()},
                                aggregator),
        options);
    const detail::PlanPoint changes =
        point_.then({.name = label,
                     .make = detail::maker<detail::TableWriter<T, KeyFn, A>>(
                         key_of_, std::move(aggregator), state, options.ttl),
                     .shuffles = true});
    changes.node().timed = false;
    return detail::Access::make<Table<Key, V>>(changes, state);
  }

  detail::PlanPoint point_;
  KeyFn key_of_;
};

}  // namespace tine
