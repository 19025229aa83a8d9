#pragma once

#include "tine/detail/agenda.hpp"
#include "tine/detail/shuffle.hpp"
#include "tine/processor.hpp"

namespace tine::detail {

/// A processor's node has its results on output 0, its late records on 1, and then its side
/// outputs.
inline constexpr std::size_t kFirstSideOutput = 2;

template <class M>
concept HasEntries = kIsA<M, List> || kIsA<M, Map>;

/// The row of a key's object: its members, with each list or map as its size, and then the first
/// index of each list or map.
template <class P>
struct StoredObject {
  template <class Object, class Visit>
  static void each_stored(Object& object, Visit visit) {
    for_each_member<P>([&](auto member) {
      if constexpr (!kIsA<MemberType<P, decltype(member)>, Setting>) {
        visit(member.name, object.*member.pointer);
      }
    });
  }

  template <class Object, class Visit>
  static void each_collection(Object& object, Visit visit) {
    each_stored(object, [&]<class M>(const char* name, M& member) {
      if constexpr (HasEntries<std::remove_const_t<M>>) visit(name, member);
    });
  }

  static void describe(const P& object, StateSpec& spec) {
    spec.value.kind = spec.hidden.kind = Schema::Kind::structure;
    each_stored(object, [&]<class M>(const char* name, const M& member) {
      Schema field{.kind = Schema::Kind::integer, .field = name, .initial = encoded(0)};
      if constexpr (HasEntries<M>) {
        spec.hidden.children.push_back(field);
        field.codec = kIsA<M, List> ? "List" : "Map";
      } else {
        require_owned<M>();
        field = schema_of<M>();
        field.field = name;
        field.initial = encoded(member);
      }
      spec.value.children.push_back(std::move(field));
    });
  }

  static void write(const P& object, std::string& out) {
    each_stored(object, [&]<class M>(const char* /*name*/, const M& member) {
      if constexpr (HasEntries<M>) {
        encode_value(Access::entries(member).size, out);
      } else {
        encode_value(member, out);
      }
    });
    each_collection(object, [&](const char* /*name*/, const auto& member) {
      encode_value(Access::entries(member).first, out);
    });
  }

  static void read(ByteReader in, P& object) {
    each_stored(object, [&]<class M>(const char* /*name*/, M& member) {
      if constexpr (HasEntries<M>) {
        decode_value(in, Access::entries(member).size);
      } else {
        decode_value(in, member);
      }
    });
    each_collection(object, [&](const char* /*name*/, auto& member) {
      decode_value(in, Access::entries(member).first);
    });
  }
};

template <class K, class T>
PlanState entries_state(const std::string& name, const List<T>& /*list*/) {
  return {{name, "list", "", schema_of<std::pair<K, std::int64_t>>(), schema_of<T>(), {}, 0, true}};
}
template <class K, class Inner, class V>
PlanState entries_state(const std::string& name, const Map<Inner, V>& /*map*/) {
  return {{name, "map", "", schema_of<std::pair<K, Inner>>(), schema_of<V>(), {}, 0, true}, true};
}

/// Declares the objects' state, then the agenda's two, then one for each list or map.
template <class P, class T>
std::size_t add_processor_states(const PlanPoint& input, const std::string& name,
                                 const std::string& label, const ProcessOptions& options,
                                 const P& prototype) {
  using K = typename P::Key;
  StateSpec objects{name, "processor", define_processor(input, label, options), schema_of<K>()};
  StoredObject<P>::describe(prototype, objects);
  const std::size_t first =
      input.add_state({.spec = std::move(objects), .expires = options.expire_after.has_value()});
  add_agenda_state(input, name + "/(event time)", schema_of<K>(),
                   options.event_time_order ? schema_of<T>() : Schema());
  add_agenda_state(input, name + "/(clock)", schema_of<K>(), {});
  StoredObject<P>::each_collection(prototype, [&](const char* member, const auto& collection) {
    input.add_state(entries_state<K>(name + "/" + member, collection));
  });
  return first;
}

template <class P>
class ProcessorOutputs {
  template <class... Sides>
  using Buffers = std::tuple<Operator::Output<typename P::Output>, Operator::Output<Sides>...>;
  using All = boost::mp11::mp_rename<typename SideOutputsOf<P>::type, Buffers>;

 public:
  explicit ProcessorOutputs(Operator& owner)
      : buffers_([&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
          return All(
              std::tuple_element_t<kAt, All>(owner, kAt == 0 ? 0 : kFirstSideOutput + kAt - 1)...);
        }(std::make_index_sequence<std::tuple_size_v<All>>())) {}

  template <std::size_t kAt, class Value>
  void add(Value value) {
    require_owned<Value>();
    std::get<kAt>(buffers_).add_copying(std::move(value), meta);
  }
  void flush() {
    std::apply([](auto&... buffer) { (buffer.flush(), ...); }, buffers_);
  }

  /// Of whatever is emitted next.
  Meta meta;

 private:
  All buffers_;
};

template <class T, class KeyFn, class P>
class Processing final : public Shuffling {
  using K = typename P::Key;

 public:
  Processing(const OperatorSetup& setup, KeyFn key_of, P prototype, std::size_t state,
             ProcessOptions options)
      : Shuffling(setup),
        key_of_(std::move(key_of)),
        prototype_(std::move(prototype)),
        state_(state),
        options_(options),
        objects_(setup.context.rows(state)),
        agenda_(setup.context.rows(state + 1), setup.context.rows(state + 2), node().timed),
        outputs_(*this) {
    StoredObject<P>::write(prototype_, untouched_);
    if (options_.event_time_order) store_payloads();
  }

  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    if (!options_.event_time_order) return send_by_key(chunk<T>(data, count), key_of_);
    send_on_time(chunk<T>(data, count), key_of_, 0, options_.grace, 1);
  }

  void finish() override {
    // The end of input runs what is pending. But time does not go on, so no timer may set itself
    // again for ever, and no key expires that was not due to.
    horizon_ = context().closing ? shifted(context().latest_time(node_id()), Duration(1)) : kNotDue;
    run_due(true, true);
    receive_with_rows(true, objects_, [&](const Message& message, Row& row) {
      if (options_.event_time_order) {
        agenda_.focus(encoded_key(decoded_key<K>(row.key()), false), row.shard());
        agenda_.hold_record(message.meta, message.payload, message.meta.time + Duration(1));
      } else {
        outputs_.meta = message.meta;
        on_record(object_of(row), take<T>(message), Time::min());
      }
    });
    if (node().timed) run_due(false);
    run_due(true);
    outputs_.flush();

    objects_in_use_.write_all([&](Row& row, const Object& object) {
      value_.clear();
      StoredObject<P>::write(object.user, value_);
      if (value_ == untouched_) {
        objects_.erase(row);
      } else if (!row.exists() || row.value() != value_) {
        objects_.put(row, value_);
      }
    });
  }

 private:
  struct Object {
    P user;
    K key;
    std::string prefix;
    Shard shard = 0;
  };

  Object& object_of(Row& row) {
    return objects_in_use_.of(row, [&](const Row& stored, Object& object) {
      object.key = decoded_key<K>(stored.key());
      object.prefix = encoded_key(object.key, false);
      object.shard = stored.shard();
      start_over(object);
      if (stored.exists()) StoredObject<P>::read(ByteReader(stored.value()), object.user);
    });
  }

  void start_over(Object& object) {
    object.user = prototype_;
    std::size_t state = state_ + 3;
    StoredObject<P>::each_collection(object.user, [&](const char* /*name*/, auto& member) {
      Access::entries(member) = {&context().rows(state++), object.prefix, object.shard};
    });
  }

  void forget(Object& object) {
    StoredObject<P>::each_collection(object.user,
                                     [](const char* /*name*/, auto& member) { member.clear(); });
    start_over(object);
    agenda_.forget();
  }

  template <class Callback>
  void call(Object& object, Time time, Callback callback) {
    bool forgets = false;
    auto scope =
        Access::make<Scope<P>>(object.key, time, context().now, agenda_, outputs_, forgets);
    callback(scope);
    if (forgets) forget(object);
  }

  void on_record(Object& object, T value, Time not_before) {
    const Time time = node().timed ? outputs_.meta.time : context().now;
    agenda_.focus(object.prefix, object.shard, not_before);
    if (options_.expire_after) agenda_.expire_at(shifted(time, *options_.expire_after));
    call(object, time, [&](Scope<P>& scope) { object.user.on_record(std::move(value), scope); });
  }

  void run_due(bool by_clock, bool early = false) {
    const Time horizon = by_clock ? kNotDue : horizon_;
    std::map<std::string, Agenda::Event> not_expiring;
    RowCache& rows = agenda_.rows(by_clock);
    DueRows due = by_clock ? DueRows::by_clock(context(), node_id(), rows, context().now)
                           : DueRows::by_watermark(context(), node_id(), rows, options_.grace);
    while (Row* const row = due.next()) {
      Agenda::Event event = agenda_.take(by_clock, *row);
      ByteReader in(event.key);
      K key{};
      decode_key(in, key, false);
      const auto kind = static_cast<Agenda::Kind>(in.byte());
      if (kind == Agenda::Kind::expiry && event.due > horizon) {
        // Another batch would have to pass over all of these again.
        due.lift_budget();
        not_expiring.emplace(event.key, event);
        continue;
      }
      if (horizon != kNotDue) {
        const Time reached = std::min(event.due, horizon);
        context().closed(node_id(), shifted(reached, Duration(-1)),
                         shifted(reached, options_.grace));
      }
      Object& object = object_of(objects_.load(encoded_key(key), event.shard));
      if (kind == Agenda::Kind::record) {
        // For its own key, a record past the horizon does show that the time has come.
        if (!not_expiring.empty() &&
            not_expiring.erase(object.prefix + static_cast<char>(Agenda::Kind::expiry)) > 0)
          forget(object);
        recall(object, Agenda::held_record(event, in.rest()), event.due);
        continue;
      }
      agenda_.focus(object.prefix, object.shard, by_clock ? Time::min() : event.due, horizon);
      if (kind == Agenda::Kind::expiry) {
        forget(object);
      } else if constexpr (requires(Scope<P>& scope) { object.user.on_timer(Timer(), scope); }) {
        outputs_.meta = {.rank = rank_of(event.key), .early = early};
        if (node().timed) {
          outputs_.meta.time = by_clock ? time_of_clock_timers() : shifted(event.due, Duration(-1));
        }
        const Timer timer{std::string(in.rest()), decoded<Time>(event.value), by_clock};
        check_wanted();
        call(object, timer.at, [&](Scope<P>& scope) { object.user.on_timer(timer, scope); });
      }
    }
    for (const auto& [key, expiry] : not_expiring) agenda_.put_back(expiry);
  }

  /// What they emit is as early as it can be without being late.
  Time time_of_clock_timers() {
    const Time before = context().watermark_before(node_id());
    if (before != Time::min()) return shifted(before, -options_.grace);
    const Time latest = context().latest_time(node_id());
    return latest != Time::min() ? latest : context().now;
  }

  /// Delivers a record that was held for event-time order.
  void recall(Object& object, const Agenda::HeldRecord& held, Time due) {
    if (diverts_held<T>(held.origin, held.payload)) return;
    outputs_.meta = held.origin;
    guarded(held.origin, [&] { on_record(object, decoded<T>(held.payload), due); });
  }

  KeyFn key_of_;
  P prototype_;
  std::size_t state_;
  ProcessOptions options_;
  RowCache& objects_;
  Agenda agenda_;
  ProcessorOutputs<P> outputs_;
  WorkingSet<Object> objects_in_use_;
  /// While closing, just after the latest event time.
  Time horizon_ = kNotDue;
  /// The prototype's bytes.
  std::string untouched_;
  std::string value_;
};

}  // namespace tine::detail
