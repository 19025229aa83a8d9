#include <fmt/core.h>

#include "lateness.hpp"
#include "results.hpp"
#include "tine/detail/agenda.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/shuffle.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

/// What comes before the version in a key's row.
struct InForce {
  Stamp since{Time::min().time_since_epoch().count()};
  /// The time of the latest record that was joined.
  Time answered = Time::min();

  BOOST_DESCRIBE_CLASS(InForce, (), (since, answered), (), ())
};

/// Holds records and versions, and takes both in order of time as the watermark passes them. So a
/// key needs only the version that is in force.
class AsOfJoin final : public Shuffling {
 public:
  AsOfJoin(const OperatorSetup& setup, std::vector<KeyedInput> sides, std::size_t state, Join join,
           const Own<Transforming>& decode, const Own<Transforming>& decode_late)
      : Shuffling(setup),
        sides_(std::move(sides)),
        spec_(setup.plan.states[state].spec),
        rows_(context().rows(state)),
        records_(spec_.key, context().rows(state + 1)),
        versions_(spec_.key, context().rows(state + 2)),
        join_(join),
        out_(*this, decode),
        late_(*this, decode_late, 1) {}

  void push(std::size_t port, Chunk chunk) override {
    if (port == 1) return send_by_key(sides_[1], chunk, 1);
    Lateness(*this, wait_, 1).sift(chunk, [&](Chunk on_time) { send_by_key(sides_[0], on_time); });
  }

  void finish() override {
    receive(Arrival::by_origin, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        if (message.port == 1) guarded(message.meta, [&] { check_in_time(message); });
        Agenda& agenda = message.port == 0 ? records_ : versions_;
        agenda.focus(key_as_prefix(spec_.key, message.key.key), message.key.shard);
        agenda.hold_record(message.meta, message.payload, Lateness::end_of(message.meta),
                           context().has_new_stamp(message.meta));
      }
    });
    // The end of the input brings no version into force, since later runs may need the one before.
    if (join_records() && !context().closing && advance_versions()) forget_keys();
    out_.flush();
    late_.flush();
  }

 private:
  /// For how long a key with no row is known to have been looked for.
  static constexpr Duration kAbsenceKept = std::chrono::days(7);
  static constexpr std::string_view kAbsent{"\0", 1};

  static std::pair<InForce, std::string_view> read(const Row& row) {
    if (!row.exists()) return {{}, kAbsent};
    ByteReader in(row.value());
    const auto in_force = read_value<InForce>(in);
    return {in_force, in.rest()};
  }

  void write(Row& row, const InForce& in_force, std::string_view version) {
    const Time last_use = std::max(in_force.answered, Time(Duration(in_force.since.time)));
    clear_scratch(value_);
    encode_value(in_force, value_);
    rows_.put(row, value_.append(version), version == kAbsent ? last_use + kAbsenceKept : kNotDue);
  }

  void check_in_time(const Message& message) {
    const auto [in_force, version] = read(rows_.load(message.key.key, message.key.shard));
    if (message.meta.time > in_force.answered || message.payload == version) return;
    if (!node().drops_late) {
      throw Error(
          fmt::format("this version is late: its key has already been joined as of {}, without it. "
                      "{}, which applies a late version to the records that are still to come",
                      time_text(in_force.answered),
                      worded("Give the join more .grace, so that records wait longer for the "
                             "table. To go on, set .drop_late = true on it",
                             "Give its WATERMARK a longer interval, so that records wait longer "
                             "for it. To go on, give the source late = 'drop'")));
    }
    ++context().late_records;
    ++context().late_drops[{message.meta.partition, spec_.name}];
  }

  // Each of these three returns whether it has left nothing.
  bool join_records() {
    RowCache& held = records_.rows(false);
    DueRows due = DueRows::by_watermark(*this, held, wait_);
    // The end of the input answers strays too, but time does not go on to them.
    const Time horizon =
        context().closing ? shifted(context().latest_time(node_id()), Duration(1)) : kNotDue;
    while (Row* const row = due.next()) {
      while (Row* const version = versions_.rows(false).next_due(std::min(row->due(), horizon))) {
        due.budget.spend(version->key().size() + version->value().size());
        bring_into_force(*version);
        if (due.budget.is_spent()) return due.finish();
      }
      const Agenda::Event event = records_.take(held, *row);
      join(event, event.due > horizon);
    }
    return due.finish();
  }

  bool advance_versions() {
    DueRows due = DueRows::by_watermark(*this, versions_.rows(false), wait_);
    while (Row* const version = due.next()) bring_into_force(*version);
    return due.finish();
  }

  bool forget_keys() {
    DueRows due = DueRows::by_watermark(*this, rows_, wait_);
    while (Row* const row = due.next()) rows_.erase(*row);
    return due.finish();
  }

  void bring_into_force(Row& held) {
    const Agenda::Event event = versions_.take(versions_.rows(false), held);
    Row& row = rows_.load(event.key, event.shard);
    InForce in_force = read(row).first;
    const auto since = decoded_key<Stamp>(event.rest());
    if (since < in_force.since) return;
    in_force.since = since;
    write(row, in_force, Agenda::held_record(event).payload);
  }

  void join(const Agenda::Event& event, bool is_stray) {
    auto [origin, left] = Agenda::held_record(event);
    if (diverts_held(origin, sides_[0].value, left)) return;
    if (context().closing) context().closed(node_id(), origin.time, event.due + wait_);
    Row& row = rows_.load(event.key, event.shard);
    auto [in_force, version] = read(row);
    if (const Time since{Duration(in_force.since.time)}; since > origin.time) {
      // Its version has gone: an earlier run had less grace, or closed windows.
      origin.watermark = since + wait_;
      if (!Lateness(*this, wait_, 1).set_aside(origin, event.due)) return;
      late_.begin_row({}).append(left);
      return late_.end_row(origin);
    }
    const std::string ahead = is_stray ? last_held_version(event) : "";
    if (!ahead.empty()) version = ahead;
    if (join_ == Join::left || version != kAbsent) {
      out_.begin_row(event.key).append(left).append(version.substr(join_ == Join::left ? 0 : 1));
      out_.end_row(origin);
    }
    if (is_stray) return;
    in_force.answered = std::max(in_force.answered, origin.time);
    write(row, in_force, version);
  }

  /// Of the record's key, and by its time. Empty if there is none.
  std::string last_held_version(const Agenda::Event& record) {
    const std::string held = std::string(record.prefix()) + static_cast<char>(Agenda::Kind::record);
    std::string last;
    versions_.rows(false).scan({record.shard, held, held + encoded_key(record.due)}, [&](Row& row) {
      const Agenda::Event version{
          std::string(row.key()), std::string(row.value()), row.due(), row.shard(), {},
          record.prefix_size};
      last = Agenda::held_record(version).payload;
      return true;
    });
    return last;
  }

  std::vector<KeyedInput> sides_;
  const StateSpec& spec_;
  RowCache& rows_;
  Agenda records_;
  Agenda versions_;
  Join join_;
  Duration wait_ = node().holds_back;
  std::string value_;
  Results out_;
  Results late_;
};

/// Whether each record of the versions' sources can reach the join before any later one of the
/// stream's does.
bool can_come_first(const PlanPoint& versions, const PlanPoint& stream) {
  const Plan& plan = *stream.plan;
  const PlanNode& last = versions.node();
  bool can = !last.state || last.gives_at_once;
  for (const auto& [holder, trails] : last.held_by) can &= plan.nodes[holder].gives_at_once;
  for (const auto& [table, table_trails] : last.sources) {
    for (const auto& [source, trails] : stream.node().sources) can &= plan.can_await(source, table);
  }
  return can;
}

Duration longest_lag(const PlanPoint& point) {
  Duration lag{0};
  for (const auto& [source, trails] : point.node().sources) {
    lag = std::max(lag, point.plan->sources[source].event_time.value_or(EventTimeSpec{}).lag);
  }
  return lag;
}

}  // namespace

PlanPoint add_as_of_join(const KeyedInput& left, const KeyedInput& versions, const Label& label,
                         Join join, const WaitOptions& options, const Own<Transforming>& decode,
                         const Own<Transforming>& decode_late) {
  const PlanPoint& point = left.point;
  point.require_event_time(label);
  const bool awaits = can_come_first(versions.point, point);
  if (!awaits || !versions.point.node().gives_versions) versions.point.require_event_time(label);
  const Duration wait = options.grace + (awaits ? longest_lag(versions.point) : Duration(0));
  require(is_span(options.grace) && is_span(wait), label, "grace must be from zero to 1,000 years");

  const std::string name(label.name);
  const Schema key = schema_picked_by(left.key);
  const Schema version = schema_picked_by(versions.value);
  const std::size_t state = point.add_state(
      {{.name = name,
        .kind = "as-of join",
        .key = key,
        .value = {.kind = Schema::Kind::tuple, .children = {schema_of<InForce>(), version}},
        .internal = true}});
  add_agenda_state(point, name + "/(records)", key, schema_picked_by(left.value));
  add_agenda_state(point, name + "/(versions)", key, version);
  return point.then(label, {.inputs = {versions.point.outlet},
                            .make = maker<AsOfJoin>(std::vector{left, versions}, state, join,
                                                    decode, decode_late),
                            .shuffles = true,
                            .order = PlanNode::Order::is_ignored,
                            .keeps_versions = true,
                            .awaits_versions = awaits,
                            .state = state,
                            .drops_late = options.drop_late,
                            .holds_back = wait});
}

}  // namespace tine::detail
