#include <fmt/core.h>

#include <algorithm>

#include "lateness.hpp"
#include "tine/detail/agenda.hpp"
#include "tine/detail/schema_walk.hpp"
#include "window_kernel.hpp"

namespace tine::detail {
namespace {

/// A record that is behind its watermark joins a session that had begun by its time and was still
/// open at that watermark. Other partitions may yet bring that session, so until they have reached
/// the watermark too, the record waits in an agenda. The outcome then does not depend on where
/// batches were cut.
///
/// A key's first session is always in its row. Others may be parked, and come back when needed.
class Sessions final : public WindowKernel {
 public:
  Sessions(const OperatorSetup& setup, const WindowSetup& window, Duration gap,
           const Own<Transforming>& decode_late)
      : WindowKernel(setup, window, gap),
        gap_(gap),
        behind_(spec_.key, context().rows(window.state + 2)),
        late_(*this, decode_late, 1) {}

  void push(std::size_t /*port*/, Chunk chunk) override { send_by_key(input_, chunk); }

  void finish() override {
    const Lateness lateness(*this, options_.grace, 1);
    receive_all(arrival_for(true), [&](const Message& message, Key& key) {
      if (options_.processing_time || !lateness.has_missed(message.meta) ||
          is_open(key, message.meta.time, lateness.closed_through(message.meta))) {
        return absorb(key, message.payload, message.meta);
      }
      behind_.focus(key_as_prefix(spec_.key, message.key.key), message.key.shard);
      behind_.hold_record(message.meta, message.payload, lateness.watermark(message.meta),
                          context().has_new_stamp(message.meta));
    });
    RowCache& held = behind_.rows(false);
    DueRows due = DueRows::by_watermark(*this, held, Duration(0));
    while (Row* const row = due.next()) decide(behind_.take(held, *row), lateness);
    due.finish();
    late_.flush();
    close_batch();
  }

 private:
  /// Whether a session had begun by `time`, and ends after `closed`.
  bool is_open(Key& key, Time time, Time closed) {
    recall(key, closed, time + Duration(1), 1);
    const auto open = std::ranges::upper_bound(key.panes, closed, {}, &Pane::end);
    return open != key.panes.end() && open->start <= time;
  }

  void decide(const Agenda::Event& event, const Lateness& lateness) {
    Agenda::HeldRecord held = Agenda::held_record(event);
    if (diverts_held(held.origin, input_.value, held.payload)) return;
    held.origin.watermark = event.due;
    Key& key = key_of(rows_.load(event.key, event.shard));
    if (is_open(key, held.origin.time, lateness.closed_by(event.due))) {
      states_.focus(key.row->key(), held.origin);
      absorb(key, held.payload, held.origin);
      states_.run();
    } else if (lateness.set_aside(held.origin, Lateness::end_of(held.origin))) {
      late_.begin_row({}).append(held.payload);
      late_.end_row(held.origin);
    }
  }

  void absorb(Key& key, std::string_view value, const Meta& meta) {
    Panes& sessions = key.panes;
    const Time time = time_of(meta);
    recall(key, time, time + gap_, 2);
    auto session = std::ranges::upper_bound(sessions, time, {}, &Pane::end);
    if (session == sessions.end() || session->start >= time + gap_) {
      session = sessions.insert(session, Pane{time, time + gap_});
    }
    const std::uint32_t slot = slot_to_change(key, *session, value.size());
    session->start = std::min(session->start, time);
    session->end = std::max(session->end, time + gap_);
    states_.step(Op::add, slot, value);
    if (const auto next = session + 1; next != sessions.end() && next->start < session->end) {
      states_.step(Op::merge, slot, {}, slot_to_change(key, *next, 0));
      session->end = next->end;
      sessions.erase(next);
    }
    if (options_.updating) key.updated.emplace_back(time, time);
  }

  /// Brings back at most so many parked sessions that end after `after` and start before `before`.
  void recall(Key& key, Time after, Time before, std::size_t most) {
    if (!key.prefix) return;
    const std::string parked = *key.prefix + kParkedSessionTag;
    spilled_.rows.scan(
        {key.row->shard(), parked + encoded_key(shifted(after, Duration(1))), prefix_end(parked)},
        [&](Row& row) {
          const Pane session =
              spilled_pane(layout_, row.key().substr(key.prefix->size()), row.value());
          if (session.start >= before) return false;
          key.panes.insert(std::ranges::upper_bound(key.panes, session.end, {}, &Pane::end),
                           session);
          spilled_.rows.erase(row);
          return --most > 0;
        });
  }

  void give_session(Key& key, Pane& session, bool is_last) {
    std::uint32_t slot = slot_of(session);
    if (key.prefix) {
      states_.gather({&slot, 1});
      slot = Aggregates::kTotal;
      scan_pieces(key, session.start, session.end, [&](Row& row, const Pane& piece) {
        merge_piece(Aggregates::kTotal, piece);
        if (is_last) spilled_.rows.erase(row);
        return true;
      });
    }
    give(key, result_of(slot), session.start, session.end, is_last);
  }

  void fire(Key& key, Time through, std::size_t most) override {
    Panes& sessions = key.panes;
    std::size_t fired = 0;
    for (; fired < std::min(most, sessions.size()) && sessions[fired].end <= through; ++fired) {
      give_session(key, sessions[fired], true);
      const Time next = fired + 1 < sessions.size() ? sessions[fired + 1].start : kNotDue;
      recall(key, sessions[fired].end, next, 1);
    }
    sessions.erase(sessions.begin(), sessions.begin() + static_cast<std::ptrdiff_t>(fired));
  }

  void update(Key& key, Time through) override {
    std::ranges::sort(key.updated);
    Time given = through;
    for (const auto& [time, same] : key.updated) {
      const auto session = std::ranges::upper_bound(key.panes, time, {}, &Pane::end);
      if (session == key.panes.end() || session->start > time || session->end <= given) continue;
      given = session->end;
      give_session(key, *session, false);
    }
  }

  void shrink(Key& key) override {
    if (key.panes.size() <= 4) return;
    const auto parks = [&](const Pane& session) {
      if (session.is_changed) return false;
      const std::string place =
          prefix_of(key) + kParkedSessionTag + encoded_key(std::pair(session.end, session.start));
      spilled_.rows.put(spilled_.rows.load(place, key.row->shard()),
                        std::string(session.result).append(session.hidden));
      return true;
    };
    const auto last = key.panes.end() - 1;
    key.panes.erase(std::remove_if(key.panes.begin() + 1, last, parks), last);
  }

  Time first_end(Key& key) override { return key.panes.empty() ? kNotDue : key.panes.front().end; }

  Duration gap_;
  Agenda behind_;
  Results late_;
};

/// For PlanState::present: the row with each session's pieces merged into it.
std::string whole_sessions(const Own<Accumulators>& aggregator, std::string_view row) {
  const AggregateLayout parts(*aggregator);
  const PaneLayout layout(parts.result, parts.hidden);
  Panes panes;
  layout.read(row, panes);
  Aggregates states(nullptr, aggregator, {});
  Panes sessions;
  for (const Pane& pane : panes) {
    if (sessions.empty() || pane.start >= sessions.back().end)
      sessions.push_back({.start = pane.start, .end = pane.end, .slot = states.new_slot()});
    sessions.back().end = std::max(sessions.back().end, pane.end);
    states.step(Aggregates::Op::load, Aggregates::kPart, layout.state_of(pane));
    states.step(Aggregates::Op::merge, sessions.back().slot, {}, Aggregates::kPart);
  }
  for (const Pane& session : sessions) states.ask(Aggregates::Op::give_result, session.slot);
  states.run();
  for (std::size_t at = 0; at < sessions.size(); ++at) sessions[at].result = states.answer(at);
  std::string shown;
  PaneLayout::write({sessions.data(), sessions.size()}, shown);
  return shown;
}

}  // namespace

PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const SessionWindows& windows,
                      const Own<Transforming>& decode, const Own<Transforming>& decode_late) {
  require(windows.options.offset == Duration(0), label, "sessions take no offset");
  const auto& [gap, options] = windows;
  require(gap > Duration(0) && is_span(gap), label,
          "the gap must be above zero and at most 1,000 years");
  const std::size_t state = add_window_state(
      input, label, aggregator,
      {WindowShape::Kind::session, gap, Duration(0), options.grace, options.processing_time},
      fmt::format("sessions with a gap of {} ms{}", gap.count(),
                  define_options(input.point, label, options)));
  input.point.plan->states[state].present = std::bind_front(whole_sessions, aggregator);
  add_agenda_state(input.point, std::string(label.name) + "/(behind)", schema_picked_by(input.key),
                   schema_picked_by(input.value));
  const WindowSetup setup{input, aggregator, state, options, decode};
  return add_window_node(setup, label, maker<Sessions>(setup, gap, decode_late));
}

}  // namespace tine::detail
