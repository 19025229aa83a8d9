#include "lateness.hpp"
#include "results.hpp"
#include "tine/detail/agenda.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {
namespace {

/// A key's row has the time of the last value that was kept, and goes `within` after it.
class Deduplication final : public Shuffling {
 public:
  Deduplication(const OperatorSetup& setup, const KeyedInput& input, std::size_t state,
                Duration within, const Own<Transforming>& decode)
      : Shuffling(setup),
        input_(input),
        key_(setup.plan.states[state].spec.key),
        rows_(context().rows(state)),
        held_(key_, context().rows(state + 1)),
        within_(within),
        out_(*this, decode),
        late_(*this, decode, 1) {}

  void push(std::size_t /*port*/, Chunk chunk) override { send_by_key(input_, chunk); }

  void finish() override {
    node().timed ? go_by_event_time() : go_by_clock();
    out_.flush();
    late_.flush();
  }

 private:
  void go_by_clock() {
    const Time now = context().now;
    receive_with_rows(Arrival::by_origin, rows_, [&](std::span<const Message> messages, auto rows) {
      for (std::size_t at = 0; at < rows.size(); ++at) {
        if (is_duplicate(*rows[at], now, now + Duration(1))) continue;
        keep(*rows[at], now, messages[at].payload, messages[at].meta);
      }
    });
    forget(DueRows::by_clock(*this, rows_, now));
  }

  /// A value behind its watermark is most often a copy that was sent again. It is judged when every
  /// partition has come that far, since the first may be in another.
  void go_by_event_time() {
    const Lateness lateness(*this, grace_, 1);
    receive(Arrival::by_origin, [&](std::span<const Message> messages) {
      for (const auto& [key, meta, payload, port] : messages) {
        held_.focus(key_as_prefix(key_, key.key), key.shard);
        held_.hold_record(meta, payload,
                          std::max(meta.time, lateness.closed_through(meta)) + Duration(1),
                          context().has_new_stamp(meta));
      }
    });
    DueRows due = DueRows::by_watermark(*this, held_.rows(false), grace_);
    while (Row* const row = due.next()) judge(held_.take(held_.rows(false), *row), lateness);
    if (due.finish() && !context().closing) forget(DueRows::by_watermark(*this, rows_, grace_));
  }

  void judge(const Agenda::Event& event, const Lateness& lateness) {
    auto [origin, value] = Agenda::held_record(event);
    if (diverts_held(origin, input_.value, value)) return;
    Row& row = rows_.load(event.key, event.shard);
    if (is_duplicate(row, origin.time, event.due)) return;
    if (event.due == Lateness::end_of(origin)) {
      if (context().closing) context().closed(node_id(), origin.time, event.due + grace_);
      return keep(row, origin.time, value, origin);
    }
    origin.watermark = event.due - Duration(1) + grace_;
    if (!lateness.set_aside(origin, Lateness::end_of(origin))) return;
    late_.begin_row({}).append(value);
    late_.end_row(origin);
  }

  /// A row that was due before `judged_at` counts as gone, whether or not it has been erased.
  bool is_duplicate(const Row& row, Time time, Time judged_at) const {
    if (!row.exists()) return false;
    const Time kept = decoded<Time>(row.value());
    return judged_at <= kept + within_ && time > kept - within_;
  }

  void keep(Row& row, Time time, std::string_view value, const Meta& meta) {
    rows_.put(row, encoded(time), time + within_);
    out_.begin_row({}).append(value);
    out_.end_row(meta);
  }

  void forget(DueRows due) {
    while (Row* const row = due.next()) rows_.erase(*row);
    due.finish();
  }

  KeyedInput input_;
  const Schema& key_;
  RowCache& rows_;
  Agenda held_;
  Duration within_;
  Duration grace_ = node().holds_back;
  Results out_;
  Results late_;
};

}  // namespace

PlanPoint add_deduplication(const KeyedInput& input, const Label& label, Duration within,
                            const WaitOptions& options, const Own<Transforming>& decode) {
  require(
      within > Duration(0) && is_span(within) && is_span(options.grace), label,
      "the time must be above zero, grace cannot be negative, and neither may be over 1,000 years");
  const PlanPoint& point = input.point;
  const bool timed = point.node().timed;
  const std::string name(label.name);
  const Schema key = schema_picked_by(input.key);
  const std::size_t state =
      point.add_state({{.name = name,
                        .kind = "deduplication",
                        .definition = timed ? "by event time" : "by the clock",
                        .key = key,
                        .value = schema_of<Time>(),
                        .has_event_time = timed}});
  add_agenda_state(point, name + "/(records)", key, schema_picked_by(input.value));
  return point.then(label, {.make = maker<Deduplication>(input, state, within, decode),
                            .shuffles = true,
                            .order = timed ? PlanNode::Order::is_ignored : PlanNode::Order::matters,
                            .state = state,
                            .drops_late = options.drop_late,
                            .holds_back = options.grace});
}

}  // namespace tine::detail
