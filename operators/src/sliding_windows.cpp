// Windows that an assigner gives: of time, and of a key's count of records.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "combiner.hpp"
#include "lateness.hpp"
#include "tine/detail/value_codec.hpp"
#include "window_assigner.hpp"
#include "window_kernel.hpp"

namespace tine::detail {
namespace {

using Assigner = std::shared_ptr<const WindowAssigner>;
using Bounds = WindowAssigner::Bounds;

class AssignedWindows : public WindowKernel {
 public:
  AssignedWindows(const OperatorSetup& setup, const WindowSetup& window, Assigner windows)
      : WindowKernel(setup, window), windows_(std::move(windows)) {}

 protected:
  Pane& pane_at(Key& key, const Bounds& bounds) const {
    auto place = key.panes.end();
    if (!key.panes.empty() && key.panes.back().bounds() >= bounds)
      place = std::ranges::lower_bound(key.panes, bounds, {}, &Pane::bounds);
    if (place != key.panes.end() && place->bounds() == bounds) return *place;
    // A zone's rules may have moved the end of a window that is open.
    for (Pane& pane :
         is_calendar_ ? std::span(key.panes.data(), key.panes.size()) : std::span<Pane>()) {
      if (pane.start == bounds.first) return pane;
    }
    Pane& pane = place == key.panes.end() ? key.panes.emplace_back() : *key.panes.emplace(place);
    pane.start = bounds.first;
    pane.end = bounds.second;
    return pane;
  }

  /// Merges the window's panes of those that are near it, and returns the slot that has them until
  /// the next call.
  std::uint32_t add_up(Key& key, std::span<Pane> panes, Time start, Time end) {
    if (panes.size() == 1 && panes.front().end <= end && !key.prefix) return slot_of(panes.front());
    slots_.clear();
    for (Pane& pane : panes) {
      if (pane.end <= end) slots_.push_back(slot_of(pane));
    }
    states_.gather(slots_);
    if (!key.prefix || end < key.mark) return Aggregates::kTotal;
    scan_pieces(key, start, end, [&](Row& /*row*/, const Pane& piece) {
      if (piece.end <= end) merge_piece(Aggregates::kTotal, piece);
      return true;
    });
    return Aggregates::kTotal;
  }

  /// Calls `give(answer, start, end)` with each window's result.
  template <class Give>
  void fire_each(Key& key, Time through, std::size_t most, Give give) {
    PaneCursor cursor(key.panes, *windows_);
    // Windows in a row often have the same panes, and so the same result.
    std::span<Pane> known;
    std::size_t answer = 0;
    for (; most > 0; --most) {
      const Time end = std::min(cursor.first_end(), first_end_of_pieces(key));
      if (end > through || end == kNotDue) return;
      const Time start = windows_->start_of(end);
      const std::span<Pane> panes = cursor.near(start, end);
      if (known.empty() || panes.data() != known.data() || panes.size() != known.size()) {
        answer = result_of(add_up(key, panes, start, end));
        const auto counts = [&](const Pane& pane) { return pane.end <= end; };
        known = !key.prefix && std::ranges::all_of(panes, counts) ? panes : std::span<Pane>();
      }
      give(answer, start, end);
      cursor.pass(end);
      if (key.prefix && end >= key.mark) pass_pieces(key, start, end);
    }
  }

  void shrink(Key& key) override {
    // The latest are the likeliest to be added to.
    constexpr std::ptrdiff_t kKept = 2;
    if (std::ssize(key.panes) <= 2 * kKept) return;
    const auto moves = [&](const Pane& pane) {
      if (pane.is_changed || pane.is_heavy || pane.end < key.mark) return false;
      add_piece(key, pane);
      return true;
    };
    const auto kept = key.panes.end() - kKept;
    key.panes.erase(std::remove_if(key.panes.begin(), kept, moves), kept);
  }

  Time first_end(Key& key) override {
    return std::min(PaneCursor(key.panes, *windows_).first_end(), first_end_of_pieces(key));
  }

  Assigner windows_;

 private:
  Time first_end_of_pieces(Key& key) {
    Time first = kNotDue;
    if (!key.prefix) return first;
    const Time from = key.mark == Time::min() ? key.mark : windows_->start_of(key.mark);
    scan_pieces(key, from, kNotDue, [&](Row& /*row*/, const Pane& piece) {
      first = std::min(first, std::max(piece.end, key.mark));
      return piece.start < first && first > key.mark;
    });
    return first;
  }

  void pass_pieces(Key& key, Time start, Time end) {
    key.mark = windows_->first_end_after(end);
    scan_pieces(key, start, windows_->start_of(key.mark), [&](Row& row, const Pane& /*piece*/) {
      spilled_.rows.erase(row);
      return true;
    });
  }

  const bool is_calendar_ = !spec_.window.calendar.empty();
  std::vector<std::uint32_t> slots_;
};

/// Numbers the panes of a batch, so that a pane and a number or short text make a short key.
class PaneNumbers {
 public:
  std::uint32_t number(const Bounds& bounds) {
    const auto start = static_cast<std::uint64_t>(bounds.first.time_since_epoch().count());
    std::uint32_t& guess = guesses_[start * 0x9e3779b97f4a7c15 >> 56];
    if (guess < all_.size() && all_[guess] == bounds) return guess;
    const auto [found, is_new] = numbers_.try_emplace(bounds, all_.size());
    if (is_new) all_.push_back(bounds);
    return guess = found->second;
  }
  const Bounds& bounds(std::uint32_t number) const { return all_[number]; }

 private:
  /// By a hash of the start, the pane that was last asked for.
  std::array<std::uint32_t, 256> guesses_{};
  std::vector<Bounds> all_;
  std::map<Bounds, std::uint32_t> numbers_;
};

/// Combines by pane and key: a group is the pane's number, and then the key. A message has the
/// pane's bounds, and then a partial state.
class TimeWindowKernel final : public AssignedWindows {
 public:
  TimeWindowKernel(const OperatorSetup& setup, const WindowSetup& window, const Assigner& windows)
      : AssignedWindows(setup, window, windows),
        weighs_(states_.facts().may_overflow && windows->most_overlapping() > 1),
        combiner_(
            *this, window.aggregator, spec_.key, [this](auto... parts) { send_pane(parts...); },
            sizeof(std::uint32_t)) {}

  void push(std::size_t /*port*/, Chunk chunk) override {
    for (std::size_t at = 0; at < chunk.size; ++at) times_[at] = time_of(*chunk.meta(at));
    windows_->assign({times_.data(), chunk.size}, bounds_.data());
    if (options_.processing_time) return combine(chunk, bounds_.data());
    const Lateness lateness(*this, options_.grace, 1);
    const auto missed = [&](std::size_t at) {
      const Meta& meta = *chunk.meta(at);
      Time& first_end = bounds_[at].second;
      if (!lateness.has_missed(meta, first_end)) return Lateness::kOnTime;
      // Unless the job provides for late records, none may be missing from any of its windows.
      const Time first_open = windows_->first_end_after(lateness.closed_through(meta));
      if (lateness.rejects() || windows_->start_of(first_open) > meta.time) return first_end;
      first_end = first_open;
      return Lateness::kOnTime;
    };
    lateness.sift(chunk, missed, [&](std::size_t from, std::size_t to) {
      combine(chunk.part(from, to), &bounds_[from]);
    });
  }

  void send() override {
    combiner_.send();
    numbers_ = {};
  }

  void finish() override {
    receive_all(context().singly ? Arrival::by_origin : Arrival::by_shard,
                [&](const Message& message, Key& key) {
                  ByteReader in(message.payload);
                  const Bounds bounds{Time(Duration(in.raw<std::int64_t>())),
                                      Time(Duration(in.raw<std::int64_t>()))};
                  states_.step(Op::merge_partial,
                               slot_to_change(key, pane_at(key, bounds), in.rest().size()),
                               in.rest());
                  if (weighs_ && context().singly) check_windows_of(key, bounds);
                  if (weighs_ || options_.updating) key.updated.push_back(bounds);
                });
    close_batch();
  }

 private:
  void combine(Chunk chunk, const Bounds* bounds) {
    const std::span<const std::string_view> keys = pick(*input_.key, chunk, keys_);
    std::size_t bytes = 0;
    for (const std::string_view key : keys) bytes += sizeof(std::uint32_t) + key.size();
    char* next = group_bytes_.room(bytes);
    for (std::size_t at = 0; at < keys.size(); ++at) {
      const std::uint32_t number = numbers_.number(bounds[at]);
      std::memcpy(next, &number, sizeof number);
      const char* const group = std::exchange(next, write_bytes(next + sizeof number, keys[at]));
      groups_[at] = {group, next};
    }
    combiner_.add(chunk, {groups_.data(), keys.size()});
    group_bytes_.release();
    keys_.clear();
  }

  void send_pane(std::string_view group, std::string_view partial, const Meta* origin) {
    ByteReader in(group);
    const auto [start, end] = numbers_.bounds(in.raw<std::uint32_t>());
    const std::array times{start.time_since_epoch().count(), end.time_since_epoch().count()};
    char* const payload = payload_.room(sizeof times + partial.size());
    std::memcpy(payload, times.data(), sizeof times);
    const RowKey key = hashed(in.rest());
    send_to(owner(key.shard), key, origin, 0,
            {payload, write_bytes(payload + sizeof times, partial)});
  }

  /// Throws now the Overflow of any window with that pane. When it fires, no record could be
  /// blamed.
  void check_windows_of(Key& key, const Bounds& pane) {
    const PaneCursor cursor(key.panes, *windows_);
    for (Time end = pane.second; windows_->start_of(end) <= pane.first;
         end = windows_->first_end_after(end)) {
      const Time start = windows_->start_of(end);
      add_up(key, cursor.near(start, end), start, end);
    }
  }

  void check(std::span<Key> keys) override {
    if (!weighs_) return;
    // Late records and pieces may give a window more panes than it has slides.
    const std::int64_t most_panes = 4 * windows_->most_overlapping() + 64;
    for (Key& key : keys) {
      states_.focus(key.row->key());
      for (Pane& pane : key.panes) states_.ask(Op::weigh, slot_of(pane), most_panes);
    }
    states_.run();
    std::size_t answered = 0;
    for (Key& key : keys) {
      for (Pane& pane : key.panes) pane.is_heavy = states_.answer(answered++).front() != 0;
    }
    states_.forget_answers();
    for (Key& key : keys) {
      if (std::ranges::none_of(key.panes, &Pane::is_heavy)) continue;
      states_.focus(key.row->key());
      for (const Bounds& pane : key.updated) check_windows_of(key, pane);
    }
  }

  void fire(Key& key, Time through, std::size_t most) override {
    fire_each(key, through, most, [&](std::size_t answer, Time start, Time end) {
      give(key, answer, start, end, true);
    });
  }

  void update(Key& key, Time through) override {
    if (key.updated.empty() || through == Time::max()) return;
    std::ranges::sort(key.updated, {}, &Bounds::second);
    const PaneCursor cursor(key.panes, *windows_);
    Time end = through == Time::min() ? through : windows_->first_end_after(through);
    for (const auto& [last_start, first_end] : key.updated) {
      for (end = std::max(end, first_end); windows_->start_of(end) <= last_start;
           end = windows_->first_end_after(end)) {
        const Time start = windows_->start_of(end);
        give(key, result_of(add_up(key, cursor.near(start, end), start, end)), start, end, false);
      }
    }
  }

  bool weighs_;
  Combiner combiner_;
  PaneNumbers numbers_;
  std::array<Time, kChunkItems> times_;
  std::array<Bounds, kChunkItems> bounds_;
  std::array<std::string_view, kChunkItems> groups_;
  Pieces keys_;
  Buffer group_bytes_;
  Buffer payload_;
};

/// A key's count of records stands in for time. It follows the panes in the key's row.
class CountWindowKernel final : public AssignedWindows {
 public:
  using AssignedWindows::AssignedWindows;

  void push(std::size_t /*port*/, Chunk chunk) override { send_by_key(input_, chunk); }

  void finish() override {
    receive_all(Arrival::by_origin, [&](const Message& message, Key& key) {
      const Time at = key.rest.empty() ? Time() : decoded<Time>(key.rest);
      const Time seen = at + Duration(1);
      key.rest = encoded(seen);
      Bounds bounds;
      windows_->assign({&at, 1}, &bounds);
      states_.step(Op::add_at, slot_to_change(key, pane_at(key, bounds), message.payload.size()),
                   message.payload, at.time_since_epoch().count());
      fire_each(key, seen, ~std::size_t{0}, [&](std::size_t answer, Time /*start*/, Time /*end*/) {
        give(key, answer, message.meta);
      });
    });
    store_all();
  }

 private:
  void fire(Key& /*key*/, Time /*through*/, std::size_t /*most*/) override {}
};

/// For PlanState::present: the row with a pane for each of its open windows.
std::string open_windows(const Own<Accumulators>& aggregator, const Assigner& windows,
                         std::string_view row) {
  const AggregateLayout parts(*aggregator);
  const PaneLayout layout(parts.result, parts.hidden);
  Aggregates states(nullptr, aggregator, {});
  Panes panes;
  layout.read(row, panes);
  for (Pane& pane : panes) {
    states.step(Aggregates::Op::load, pane.slot = states.new_slot(), layout.state_of(pane));
  }
  Panes open;
  PaneCursor cursor(panes, *windows);
  for (Time end; (end = cursor.first_end()) != kNotDue; cursor.pass(end)) {
    std::vector<std::uint32_t> slots;
    for (const Pane& pane : cursor.near(windows->start_of(end), end)) {
      if (pane.end <= end) slots.push_back(pane.slot);
    }
    states.gather(slots);
    states.ask(Aggregates::Op::give_result, Aggregates::kTotal);
    open.push_back({windows->start_of(end), end});
  }
  states.run();
  for (std::size_t at = 0; at < open.size(); ++at) open[at].result = states.answer(at);
  std::string shown;
  PaneLayout::write({open.data(), open.size()}, shown);
  return shown;
}

/// `shape` and `what` need only tell the bounds.
PlanPoint add_assigned(const KeyedInput& input, const Label& label,
                       const Own<Accumulators>& aggregator, const WindowOptions& options,
                       WindowShape shape, std::string what, const Assigner& assigner,
                       const Own<Transforming>& decode) {
  require(abs(options.offset) < shape.slide, label,
          "the offset must be less than the time between two windows");
  shape.kind = WindowShape::Kind::sliding;
  shape.grace = options.grace;
  shape.processing_time = options.processing_time;
  shape.offset = options.offset;
  if (options.offset != Duration(0)) what += fmt::format(", offset {} ms", options.offset.count());
  const std::size_t state = add_window_state(input, label, aggregator, shape,
                                             what + define_options(input.point, label, options));
  input.point.plan->states[state].present = std::bind_front(open_windows, aggregator, assigner);
  const WindowSetup setup{input, aggregator, state, options, decode};
  return add_window_node(setup, label, maker<TimeWindowKernel>(setup, assigner));
}

}  // namespace

PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const TimeWindows& windows,
                      const Own<Transforming>& decode) {
  const auto& [size, slide, options] = windows;
  require(slide > Duration(0) && slide <= size && is_span(size), label,
          "the slide must be above zero and at most the size, which is at most 1,000 years");
  return add_assigned(input, label, aggregator, options, {.size = size, .slide = slide},
                      fmt::format("windows of {} ms every {} ms", size.count(), slide.count()),
                      std::make_shared<EvenWindows>(size, slide, options.offset), decode);
}

PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const CalendarWindows& windows,
                      const Own<Transforming>& decode) {
  constexpr std::array<std::pair<const char*, int>, 3> kUnits{
      {{"days", 1}, {"weeks", 7}, {"months", 31}}};
  const auto [unit, days] = kUnits.at(static_cast<std::size_t>(windows.unit));
  const Duration length = std::chrono::days(days);
  const std::string calendar = fmt::format("{} in {}", unit, windows.zone.name());
  return add_assigned(input, label, aggregator, windows.options,
                      {.size = length, .slide = length, .calendar = calendar}, calendar,
                      calendar_assigner(windows), decode);
}

PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const CountWindows& windows,
                      const Own<Transforming>& decode) {
  const Duration size(windows.size);
  const Duration slide(windows.slide);
  require(slide > Duration(0) && slide <= size && is_span(size), label,
          "the slide must be above zero and at most the size");
  const std::size_t state =
      add_window_state(input, label, aggregator, {WindowShape::Kind::counted, size, slide},
                       fmt::format("windows of {} records every {}", size.count(), slide.count()));
  const Assigner assigner = std::make_shared<EvenWindows>(size, slide);
  if (size == slide)
    input.point.plan->states[state].present = std::bind_front(open_windows, aggregator, assigner);
  return input.point.then(label, {.make = maker<CountWindowKernel>(
                                      WindowSetup{input, aggregator, state, {}, decode}, assigner),
                                  .shuffles = true});
}

}  // namespace tine::detail
