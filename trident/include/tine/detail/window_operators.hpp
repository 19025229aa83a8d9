#pragma once

#include "tine/detail/agenda.hpp"
#include "tine/detail/combiner.hpp"
#include "tine/detail/panes.hpp"

// Output 0 of a time or session window carries its results, and output 1 its late records.
namespace tine::detail {

/// What sliding and session windows share: a row of panes for each key, due when the first closes.
template <class T, class KeyFn, class A>
class Windowing : public Shuffling {
 public:
  using K = KeyOf<KeyFn, T>;
  using Out = Windowed<K, AggregateOf<A>>;
  using State = typename A::State;

  Windowing(const OperatorSetup& setup, KeyFn key_of, A aggregator, std::size_t state,
            WindowOptions options)
      : Shuffling(setup),
        key_of_(std::move(key_of)),
        aggregator_(std::move(aggregator)),
        options_(options),
        rows_(setup.context.rows(state)) {
    require_owned<State>();
  }

 protected:
  struct Copy {
    Panes<A> panes;
    /// For updating output: the intervals that this batch added to.
    std::vector<std::pair<Time, Time>> updated;
  };

  Time time_of(const Meta& meta) const {
    return options_.processing_time ? context().now : meta.time;
  }

  /// The watermark that a record is judged by.
  Time watermark_of(const Meta& meta, Time watermark_before) const {
    return options_.processing_time ? Time::min() : std::max(meta.watermark, watermark_before);
  }

  RowCache& rows() { return rows_; }

  Copy& copy_of(Row& row) { return copies_.of(row, read); }

  /// Calls `absorb(message, copy)` for each.
  template <class Absorb>
  void receive_all(Absorb absorb) {
    receive_with_rows(context().singly, rows_, [&](const Message& message, Row& row) {
      naming_key<K>(row.key(), [&] { absorb(message, copy_of(row)); });
    });
  }

  /// `fire(copy, through, emit)` closes windows, and `update(copy, emit)` gives the early results
  /// of those that are still open. A record up to `reach` before a window's start would join it.
  template <class Fire, class Update>
  void close_batch(Duration reach, Fire fire, Update update) {
    // The input has ended only once the operators upstream have given all that they hold.
    const bool has_ended = context().closing && context().watermark(node_id()) == Time::max();
    const bool by_clock = options_.processing_time && !has_ended;
    const bool closes_input = context().closing && !options_.processing_time;
    const Time watermark = by_clock ? context().now : context().watermark(node_id());
    const Time whole_from = context().whole_from(node_id());
    const auto settle = [&](Row& row, Copy& copy) {
      std::optional<K> key;
      Meta meta;
      const auto emitter = [&](bool is_last) {
        return [&, is_last](Time start, Time end, const State& state) {
          if (!key) {
            key = decoded_key<K>(row.key());
            meta.rank = rank_of(row.key());
          }
          if (!options_.processing_time) meta.time = end - Duration(1);
          if (closes_input) context().closed(node_id(), start - reach, end + options_.grace);
          out_.add_copying(
              Out{*key, start, end, result_of(aggregator_, state), is_last && start >= whole_from},
              meta);
        };
      };
      naming_key<K>(row.key(), [&] {
        fire(copy, shifted(watermark, -options_.grace), emitter(true));
        if (!copy.updated.empty()) update(copy, emitter(false));
      });
      if (copy.panes.all.empty()) return rows_.erase(row);
      value_.clear();
      copy.panes.write(aggregator_, value_);
      rows_.put(row, value_, copy.panes.first_end() + options_.grace);
    };
    copies_.write_all(settle);
    Copy copy;
    DueRows due = options_.processing_time
                      ? DueRows::by_clock(context(), node_id(), rows_, watermark)
                      : DueRows::by_watermark(context(), node_id(), rows_, Duration(0));
    while (Row* const row = due.next()) {
      read(*row, copy);
      settle(*row, copy);
    }
    out_.flush();
  }

  KeyFn key_of_;
  A aggregator_;
  WindowOptions options_;

 private:
  static void read(const Row& row, Copy& copy) {
    ByteReader in(row.value());
    copy.panes.read(in);
  }

  RowCache& rows_;
  WorkingSet<Copy> copies_;
  std::string value_;
  Output<Out> out_{*this};
};

template <class T, class KeyFn, class A>
class SlidingWindows final : public Windowing<T, KeyFn, A> {
  using Base = Windowing<T, KeyFn, A>;
  using Copy = typename Base::Copy;
  using State = typename A::State;

 public:
  SlidingWindows(const OperatorSetup& setup, KeyFn key_of, A aggregator, std::size_t state,
                 TimeWindows windows)
      : Base(setup, std::move(key_of), std::move(aggregator), state, windows.options),
        size_(windows.size),
        slide_(windows.slide) {}

  /// Combines by pane and key: a group's key is the pane's number, then the key's bytes.
  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    Context& context = this->context();
    const Time watermark_before = context.watermark_before(this->node_id());
    const Duration grace = this->options_.grace;
    const bool rejects_late = this->rejects_late(1);
    keys_.start(0);
    on_time_.clear();
    this->each(Operator::chunk<T>(data, count), [&](const Item<T>& item) {
      const Time time = this->time_of(*item.meta);
      const Time closed = shifted(this->watermark_of(*item.meta, watermark_before), -grace);
      const Time last_end = floor_to(time + size_, slide_);
      const Time first_open = floor_to(std::max(time, closed), slide_) + slide_;
      // Unless the job provides for late records, none may be missing from any of its windows.
      if (first_open > last_end || (rejects_late && first_open - slide_ > time)) [[unlikely]] {
        return this->set_aside_late(item, 1, floor_to(time, slide_) + slide_ + grace);
      }
      const auto& key = std::invoke(this->key_of_, item.value);
      if (context.singly) [[unlikely]] {
        State alone{};
        add_to(this->aggregator_, alone, item.value, stamp_of(*item.meta, context.txid));
        return send_pane(this->key_bytes(key), {last_end - size_, first_open}, alone, item.meta);
      }
      put_raw(keys_.bytes(), panes_.number({last_end - size_, first_open}));
      encode_key(key, keys_.bytes());
      keys_.end_key();
      on_time_.push_back(&item);
    });
    const std::size_t held = groups_.bytes();
    const std::uint32_t* number = groups_.number(keys_.views()).data();
    for (const Item<T>* item : on_time_) {
      State& state = groups_.state(*number++);
      this->guarded(*item->meta, [&] {
        add_to(this->aggregator_, state, item->value, stamp_of(*item->meta, context.txid));
      });
    }
    context.held_bytes +=
        groups_.bytes() - held + (std::is_trivially_destructible_v<State> ? 0 : 64 * count);
    if (groups_.size() > KeyIndex::kMaxKeys / 2) send();
  }

  void send() override {
    groups_.drain([&](std::string_view group, State& state) {
      ByteReader in(group);
      const PaneNumbers::Bounds& bounds = panes_.bounds(in.raw<std::uint32_t>());
      send_pane(in.rest(), bounds, state, nullptr);
    });
    panes_.clear();
  }

  void finish() override {
    A& aggregator = this->aggregator_;
    this->receive_all([&](const Message& message, Copy& copy) {
      auto [start, end, partial] = take<std::tuple<Time, Time, State>>(message);
      aggregator.merge(copy.panes.at(start, end), partial);
      if constexpr (MayOverflow<A>) {
        if (size_ > slide_) copy.panes.check_windows_with(aggregator, start, end, size_, slide_);
      }
      if (this->options_.updating) copy.updated.emplace_back(end, start + size_);
    });
    this->close_batch(
        Duration(0),
        [&](Copy& copy, Time through, auto fire) {
          copy.panes.fire_sliding(aggregator, size_, slide_, through, fire);
        },
        [&](Copy& copy, auto update) {
          std::ranges::sort(copy.updated);
          Time end = copy.panes.first_end();
          for (const auto& [first, last] : copy.updated) {
            for (end = std::max(end, first); end <= last; end += slide_) {
              update(end - size_, end, copy.panes.within(aggregator, end - size_, end));
            }
          }
        });
  }

  /// Shows a row as its open windows.
  static void present(A aggregator, TimeWindows windows, std::string_view row, std::string& json) {
    Panes<A> panes;
    ByteReader in(row);
    panes.read(in);
    std::vector<Interval<AggregateOf<A>>> open;
    panes.fire_sliding(aggregator, windows.size, windows.slide, Time::max(),
                       [&](Time start, Time end, const State& state) {
                         open.push_back({start, end, result_of(aggregator, state)});
                       });
    dump_json(open, json);
  }

 private:
  void send_pane(std::string_view bytes, const PaneNumbers::Bounds& bounds, State& state,
                 const Meta* origin) {
    const RowKey key = this->hashed(bytes);
    this->send_to(this->owner(key.shard), key, origin, 0,
                  std::tuple<Time, Time, State>(bounds.first, bounds.second, std::move(state)));
  }

  Duration size_;
  Duration slide_;
  PaneNumbers panes_;
  Groups<A> groups_;
  ChunkKeys keys_;
  std::vector<const Item<T>*> on_time_;
};

/// A record that is behind its watermark joins a session that had begun by its time and was still
/// open at that watermark. Other partitions may yet bring that session, so until they have reached
/// the watermark too, the record waits in the state after the sessions'. The outcome then does not
/// depend on where batches were cut.
template <class T, class KeyFn, class A>
class Sessions final : public Windowing<T, KeyFn, A> {
  using Base = Windowing<T, KeyFn, A>;
  using Copy = typename Base::Copy;
  using K = typename Base::K;
  using Pane = typename Panes<A>::Pane;

 public:
  Sessions(const OperatorSetup& setup, KeyFn key_of, A aggregator, std::size_t state,
           SessionWindows windows)
      : Base(setup, std::move(key_of), std::move(aggregator), state, windows.options),
        gap_(windows.gap),
        behind_(setup.context.rows(state + 1), setup.context.rows(state + 1), true) {}

  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    this->send_by_key(Operator::chunk<T>(data, count), this->key_of_);
  }

  void finish() override {
    const Time before = this->context().watermark_before(this->node_id());
    this->receive_all([&](const Message& message, Copy& copy) {
      const Time watermark = this->watermark_of(message.meta, before);
      if (is_taken(copy, this->time_of(message.meta), watermark)) {
        return absorb(take<T>(message), message.meta, copy);
      }
      behind_.focus(encoded_key(decoded_key<K>(message.key.key), false), message.key.shard);
      behind_.hold_record(message.meta, encoded(take<T>(message)), watermark);
    });
    DueRows due =
        DueRows::by_watermark(this->context(), this->node_id(), behind_.rows(false), Duration(0));
    while (Row* const row = due.next()) decide(behind_.take(false, *row));
    this->close_batch(
        gap_,
        [&](Copy& copy, Time through, auto fire) {
          auto& sessions = copy.panes.all;
          auto open = sessions.begin();
          for (; open != sessions.end() && open->end <= through; ++open) {
            fire(open->start, open->end, open->state);
          }
          sessions.erase(sessions.begin(), open);
        },
        [&](Copy& copy, auto update) {
          for (const Pane& session : copy.panes.all) {
            const auto is_inside = [&](const auto& added) {
              return added.first >= session.start && added.first < session.end;
            };
            if (std::ranges::any_of(copy.updated, is_inside)) {
              update(session.start, session.end, session.state);
            }
          }
        });
  }

 private:
  bool is_taken(const Copy& copy, Time time, Time watermark) const {
    const Time closed = shifted(watermark, -this->options_.grace);
    if (time >= closed) return true;
    const auto open = std::ranges::upper_bound(copy.panes.all, closed, {}, &Pane::end);
    return open != copy.panes.all.end() && open->start <= time;
  }

  void decide(const Agenda::Event& event) {
    ByteReader in(event.key);
    K key{};
    decode_key(in, key, false);
    in.byte();
    Agenda::HeldRecord held = Agenda::held_record(event, in.rest());
    if (this->template diverts_held<T>(held.origin, held.payload)) return;
    held.origin.watermark = event.due;
    const Item<T> item{decoded<T>(held.payload), &held.origin};
    Row& row = this->rows().load(encoded_key(key), event.shard);
    Copy& copy = this->copy_of(row);
    if (!is_taken(copy, held.origin.time, event.due)) {
      return this->set_aside_late(item, 1, held.origin.time + this->options_.grace + Duration(1));
    }
    this->guarded(held.origin, [&] {
      naming_key<K>(row.key(), [&] { absorb(item.value, held.origin, copy); });
    });
  }

  void absorb(const T& value, const Meta& meta, Copy& copy) {
    auto& sessions = copy.panes.all;
    const Time time = this->time_of(meta);
    auto session = std::ranges::upper_bound(sessions, time, {}, &Pane::end);
    if (session == sessions.end() || session->start >= time + gap_) {
      session = sessions.insert(session, Pane{time, time + gap_});
    }
    session->start = std::min(session->start, time);
    session->end = std::max(session->end, time + gap_);
    add_to(this->aggregator_, session->state, value, stamp_of(meta, this->context().txid));
    if (const auto next = session + 1; next != sessions.end() && next->start < session->end) {
      this->aggregator_.merge(session->state, next->state);
      session->end = next->end;
      sessions.erase(next);
    }
    if (this->options_.updating) copy.updated.emplace_back(time, time);
  }

  Duration gap_;
  Agenda behind_;
};

/// Sliding windows in which a key's count of records stands in for time.
template <class T, class KeyFn, class A>
class CountedWindows final : public Shuffling {
  using K = KeyOf<KeyFn, T>;

 public:
  using Out = Entry<K, AggregateOf<A>>;

  CountedWindows(const OperatorSetup& setup, KeyFn key_of, A aggregator, std::size_t state,
                 CountWindows windows)
      : Shuffling(setup),
        key_of_(std::move(key_of)),
        aggregator_(std::move(aggregator)),
        rows_(setup.context.rows(state)),
        size_(windows.size),
        slide_(windows.slide) {
    require_owned<typename A::State>();
  }

  static Schema hidden() {
    return {.kind = Schema::Kind::tuple, .children = {Panes<A>::hidden(), schema_of<Time>()}};
  }

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    send_by_key(chunk<T>(items, count), key_of_);
  }

  void finish() override {
    receive_with_rows(true, rows_, [&](const Message& message, Row& row) {
      Copy& copy = copies_.of(row, [](const Row& stored, Copy& fresh) {
        ByteReader in(stored.value());
        fresh.panes.read(in);
        if (stored.exists()) decode_value(in, fresh.seen);
      });
      const Time at = copy.seen;
      copy.seen += Duration(1);
      naming_key<K>(row.key(), [&] {
        add_to(aggregator_,
               copy.panes.at(floor_to(at + size_, slide_) - size_, floor_to(at, slide_) + slide_),
               take<T>(message), Stamp{at.time_since_epoch().count()});
        copy.panes.fire_sliding(
            aggregator_, size_, slide_, copy.seen, [&](Time, Time, const auto& state) {
              out_.add_copying(Out{decoded_key<K>(row.key()), result_of(aggregator_, state)},
                               message.meta);
            });
      });
    });
    out_.flush();
    copies_.write_all([&](Row& row, const Copy& copy) {
      if (copy.panes.all.empty()) return rows_.erase(row);
      std::string value;
      copy.panes.write(aggregator_, value);
      encode_value(copy.seen, value);
      rows_.put(row, value);
    });
  }

 private:
  struct Copy {
    Panes<A> panes;
    Time seen;
  };

  KeyFn key_of_;
  A aggregator_;
  RowCache& rows_;
  Duration size_;
  Duration slide_;
  WorkingSet<Copy> copies_;
  Output<Out> out_{*this};
};

// Each checks the windows against their input, and returns what the catalog records of them.
std::string define_windows(const PlanPoint& input, const std::string& name,
                           const TimeWindows& windows);
std::string define_windows(const PlanPoint& input, const std::string& name,
                           const SessionWindows& windows);
std::string define_windows(const PlanPoint& input, const std::string& name,
                           const CountWindows& windows);

WindowShape shape_of(const TimeWindows& windows);
WindowShape shape_of(const SessionWindows& windows);
WindowShape shape_of(const CountWindows& windows);

}  // namespace tine::detail
