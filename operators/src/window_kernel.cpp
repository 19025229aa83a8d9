#include "window_kernel.hpp"

#include <fmt/core.h>

#include "lateness.hpp"
#include "stamped_row.hpp"
#include "tine/detail/key_codec.hpp"

namespace tine::detail {
namespace {

/// A key gives so many windows while its row is at hand. The rest wait their turn.
constexpr std::size_t kWindowsInOneTurn = 32;

}  // namespace

Pane spilled_pane(const PaneLayout& layout, std::string_view key, std::string_view value) {
  ByteReader in(key);
  const bool is_parked = in.byte() == kParkedSessionTag;
  Pane pane;
  decode_key(in, is_parked ? pane.end : pane.start);
  decode_key(in, is_parked ? pane.start : pane.end);
  layout.split(value, pane);
  return pane;
}

WindowKernel::WindowKernel(const OperatorSetup& setup, const WindowSetup& window, Duration reach)
    : Shuffling(setup),
      input_(window.input),
      options_(window.options),
      spec_(setup.plan.states[window.state].spec),
      rows_(setup.context.rows(window.state)),
      spilled_(setup.context, window.state + 1, spec_.key),
      layout_(spec_.window, spec_.value, spec_.hidden),
      states_(this, window.aggregator, spec_.key),
      reach_(reach),
      out_(*this, window.decode) {}

WindowKernel::Key& WindowKernel::key_of(Row& row) {
  if (row.note != 0) return keys_[row.note - 1];
  Key& key = keys_.emplace_back();
  key.row = &row;
  row.note = static_cast<std::uint32_t>(keys_.size());
  if (!row.exists()) return key;
  if (const std::string_view rest = layout_.read(row.value(), key.panes); !rest.empty())
    key.rest = rest;
  if (const Row* const mark = spilled_.mark_of(row)) {
    prefix_of(key);
    key.mark = decoded<Time>(mark->value());
  }
  return key;
}

std::uint32_t WindowKernel::slot_to_change(Key& key, Pane& pane, std::size_t gain) {
  const std::size_t bytes = pane.result.size() + pane.hidden.size();
  if (bytes > std::max(context().row_bytes, 4 * gain) && states_.facts().grows &&
      !options_.updating && pane.slot == Pane::kNoSlot && pane.end >= key.mark) {
    add_piece(key, pane);
    pane = {pane.start, pane.end};
  }
  pane.is_changed = true;
  return slot_of(pane);
}

const std::string& WindowKernel::prefix_of(Key& key) {
  if (!key.prefix) key.prefix = spilled_.prefix_of(*key.row);
  return *key.prefix;
}

void WindowKernel::add_piece(Key& key, const Pane& pane) {
  const std::string bounds = prefix_of(key) + kPieceTag + encoded_key(pane.bounds());
  const Stamp now{static_cast<std::int64_t>(context().txid)};
  spilled_.rows.put(new_stamped_row(spilled_.rows, bounds, now, key.row->shard(), true),
                    std::string(pane.result).append(pane.hidden));
}

void WindowKernel::scan_pieces(Key& key, Time from, Time to,
                               const std::function<bool(Row&, const Pane&)>& visit) {
  if (!key.prefix) return;
  const std::string pieces = *key.prefix + kPieceTag;
  spilled_.rows.scan(
      {key.row->shard(), pieces + encoded_key(from), pieces + encoded_key(to), prefix_end(pieces)},
      [&](Row& row) {
        return visit(row, spilled_pane(layout_, row.key().substr(key.prefix->size()), row.value()));
      });
}

void WindowKernel::merge_piece(std::uint32_t slot, const Pane& piece) {
  states_.step(Op::load, Aggregates::kPart, layout_.state_of(piece));
  states_.step(Op::merge, slot, {}, Aggregates::kPart);
}

void WindowKernel::give_results() {
  states_.run();
  const Row* ranked = nullptr;
  Meta meta;
  for (const Queued& queued : queued_) {
    const std::string_view key = queued.row->key();
    const std::string_view result = states_.answer(queued.answer);
    if (queued.origin != nullptr) {
      out_.add_row(key, result.size(), *queued.origin,
                   [&](char* at) { return write_bytes(at, result); });
      continue;
    }
    if (std::exchange(ranked, queued.row) != queued.row) meta.rank = rank_of(key);
    if (!options_.processing_time) meta.time = queued.facts.end - Duration(1);
    out_.add_row(key, sizeof queued.facts + result.size(), meta, [&](char* at) {
      std::memcpy(at, &queued.facts, sizeof queued.facts);
      return write_bytes(at + sizeof queued.facts, result);
    });
  }
  queued_.clear();
  states_.forget_answers();
}

Time WindowKernel::time_reached() const {
  const Time watermark = context().watermark(node_id());
  // The input has ended only once the operators upstream have given all that they hold.
  const bool has_ended = context().closing && watermark == Time::max();
  return options_.processing_time && !has_ended ? context().now : watermark;
}

void WindowKernel::close_batch() {
  const Time through = closed_through();
  settle(through);

  DueRows due = options_.processing_time ? DueRows::by_clock(*this, rows_, time_reached())
                                         : DueRows::by_watermark(*this, rows_, Duration(0));
  while (true) {
    while (Row* const row = keys_.size() < kKeysAtOnce ? due.next() : nullptr) {
      key_of(*row);
      rows_.put(*row, row->value());  // It is not due again before it is stored.
    }
    if (keys_.empty()) break;
    settle(through);
  }
  due.finish();
  out_.flush();
}

void WindowKernel::settle(Time through) {
  whole_from_ = context().whole_from(node_id());
  for (std::span rest(keys_); !rest.empty();) {
    const std::span some = rest.first(std::min(rest.size(), kKeysAtOnce));
    rest = rest.subspan(some.size());
    check(some);
    for (Key& key : some) {
      states_.focus(key.row->key());
      fire(key, through, kWindowsInOneTurn);
      if (options_.updating) update(key, through);
    }
    give_results();
    store(some);
  }
  keys_.clear();
  states_.free_slots();
}

void WindowKernel::store_all() {
  settle(Time::min());
  out_.flush();
}

void WindowKernel::store(std::span<Key> keys) {
  for (const Key& key : keys) {
    states_.focus(key.row->key());
    for (const Pane& pane : key.panes) {
      if (pane.is_changed) states_.ask(Op::give_row, pane.slot);
    }
  }
  states_.run();
  std::size_t answered = 0;
  for (Key& key : keys) {
    for (Pane& pane : key.panes) {
      if (pane.is_changed) layout_.split(row_in(states_.answer(answered++)), pane);
    }
    store(key);
  }
  states_.forget_answers();
}

void WindowKernel::store(Key& key) {
  Row& row = *key.row;
  row.note = 0;
  const auto write = [&] {
    value_.release();
    PaneLayout::write({key.panes.data(), key.panes.size()}, value_);
    if (!key.rest.empty()) value_.end_at(write_bytes(value_.room(key.rest.size()), key.rest));
  };
  if (key.panes.empty() && !key.prefix && key.rest.empty()) return rows_.erase(row);
  write();
  if (value_.size() > context().row_bytes) {
    shrink(key);
    write();
  }
  const Time end = first_end(key);
  if (key.prefix && end != kNotDue) {
    spilled_.put_mark(row, encoded(key.mark));
  } else if (Row* const mark = key.prefix ? spilled_.mark_of(row) : nullptr) {
    spilled_.rows.erase(*mark);
  }
  if (end == kNotDue) return rows_.erase(row);
  const bool is_counted = spec_.window.kind == WindowShape::Kind::counted;
  rows_.put(row, value_.view(), is_counted ? kNotDue : end + options_.grace);
}

std::size_t add_window_state(const KeyedInput& input, const Label& label,
                             const Own<Accumulators>& aggregator, const WindowShape& shape,
                             const std::string& definition) {
  const AggregateLayout parts(*aggregator);
  StateSpec spec{.name = std::string(label.name),
                 .kind = "window",
                 .definition = aggregator->facts().name + " in " + definition,
                 .key = schema_picked_by(input.key),
                 .window = shape};
  PaneLayout(parts.result, parts.hidden).describe(spec);
  const std::size_t state = input.point.add_state(
      {.spec = std::move(spec), .fold = folding_with(aggregator), .merges = true});
  const auto aggregate = [&](const char* field) {
    return Schema{Schema::Kind::tuple, field, {parts.result, parts.hidden}};
  };
  add_spilled_state(input.point, state,
                    {{Schema::Kind::time, "mark"}, aggregate("piece"), aggregate("session")});
  return state;
}

std::string define_options(const PlanPoint& input, const Label& label,
                           const WindowOptions& options) {
  require(is_span(options.grace), label, "grace must be from zero to 1,000 years");
  if (options.processing_time) return ", by processing time";
  input.require_event_time(label);
  return fmt::format(", grace {} ms", options.grace.count());
}

PlanPoint add_window_node(const WindowSetup& setup, const Label& label,
                          decltype(PlanNode::make) make) {
  const PlanPoint results = setup.input.point.then(label, {.make = std::move(make),
                                                           .shuffles = true,
                                                           .state = setup.state,
                                                           .drops_late = setup.options.drop_late,
                                                           .holds_back = setup.options.grace});
  if (setup.options.processing_time) {
    results.node().timed = false;
  } else {
    results.node().order = PlanNode::Order::is_ignored;
  }
  return results;
}

}  // namespace tine::detail
